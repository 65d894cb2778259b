#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tensoryard::formats {

// Bytes that are read once, in order.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  // Returns how many bytes it read, which is fewer than were asked for only at the end.
  virtual absl::StatusOr<std::int64_t> Read(std::span<std::byte> to) = 0;
  // The bytes that are left. That is unknown for a pipe, and for data that is being decompressed.
  virtual std::optional<std::int64_t> remaining() const = 0;
  virtual absl::Status Skip(std::int64_t bytes);

  absl::StatusOr<std::string> ReadHeader(std::int64_t bytes);
};

inline std::string_view AsText(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline std::span<std::byte> BytesOf(std::string& text) {
  return std::as_writable_bytes(std::span(text));
}

}  // namespace tensoryard::formats
