#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "client/c/tensoryard.h"
#include "client/client.h"

namespace tensoryard::c_client {

// An array in the caller's memory, of any layout. It is transferred in memory order, a piece at a
// time, and the server reorders the axes. So the client never holds a copy of it.
class Memory {
 public:
  static absl::StatusOr<Memory> From(const ty_value& value);

  const TensorType& type() const { return type_; }

  absl::StatusOr<client::Array> Put(const client::Session& session, std::string_view device) const;
  absl::Status Get(client::Array array) const;

 private:
  enum class Direction : std::uint8_t { kOut, kIn };

  // An axis of the memory. Neighbouring axes that are contiguous are merged into one.
  struct Axis {
    std::int64_t extent;
    std::int64_t stride;
  };

  Memory(TensorType type, const ty_value& value);

  bool IsReordered() const;
  // Copies the bytes at `offset` of the transfer out of the memory into `piece`, or the other way.
  template <Direction kDirection>
  void Move(std::int64_t offset, std::span<std::byte> piece) const;

  TensorType type_;
  std::byte* data_;
  // The array's axes in the order of the transfer, which has the longest stride first.
  IntList order_;
  // The memory consists of contiguous runs of this many bytes, laid out along `axes_`. Dense memory
  // is one run, with no axes.
  std::int64_t run_bytes_;
  std::vector<Axis> axes_;
};

}  // namespace tensoryard::c_client
