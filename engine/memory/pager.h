#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "absl/status/statusor.h"

namespace tensoryard {

class Buffer;
class Executor;
class Stream;

struct ByteRange {
  std::int64_t size() const { return end - begin; }
  bool Contains(ByteRange other) const { return begin <= other.begin && other.end <= end; }
  ByteRange Shifted(std::int64_t by) const { return {begin + by, end + by}; }

  std::int64_t begin = 0;
  std::int64_t end = 0;
};

// Supplies the bytes of a paged buffer. They never change, but they may lie on disk, or in several
// places in memory. Thread-safe.
class Pager {
 public:
  // Reading a byte from disk costs as much as reading this many.
  static constexpr std::int64_t kBlockBytes = std::int64_t{64} << 10;

  // An ordinary buffer that has a range of the bytes, from `offset` on.
  struct Loan {
    std::shared_ptr<Buffer> buffer;
    std::int64_t offset = 0;
    bool is_on_accelerator = false;
  };

  // What an op is about to read.
  struct Need {
    ByteRange range;
    std::int64_t bytes;    // Of the elements that it takes from the range.
    std::int64_t touched;  // Of the blocks that those lie in.
  };

  enum class Whereabouts : std::uint8_t {
    kTogether,  // In memory, so that Lend has them ready.
    kPatched,   // In a few pieces of memory, and to join them would take a copy of them all.
    kElsewhere,
  };

  Pager() = default;
  Pager(const Pager&) = delete;
  Pager& operator=(const Pager&) = delete;
  virtual ~Pager() = default;

  // This is a hint that never waits.
  virtual Whereabouts Locate(ByteRange range) = 0;
  // Gives the range if it lies together in host memory, where it stays while the loan lasts.
  virtual std::optional<Loan> Lend(ByteRange range) = 0;
  // As Lend, but first brings the range together on the executor's device, if that is worth its
  // time and memory.
  virtual absl::StatusOr<std::optional<Loan>> Fetch(const Executor& executor, const Need& need) = 0;
  // Copies bytes from wherever they are.
  virtual absl::Status Read(std::int64_t offset, std::span<std::byte> to, Stream& host) = 0;
};

}  // namespace tensoryard
