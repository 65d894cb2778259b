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

// The byte offsets [begin, end).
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
  // The unit of reading from disk: one byte costs as much as this many.
  static constexpr std::int64_t kBlockBytes = std::int64_t{64} << 10;

  // An ordinary buffer that holds a requested range of the bytes, starting at `offset`.
  struct Loan {
    std::shared_ptr<Buffer> buffer;
    std::int64_t offset = 0;
    bool is_on_accelerator = false;
  };

  // What an op is about to read.
  struct Need {
    ByteRange range;
    std::int64_t bytes;    // The size of the elements that the op uses within the range.
    std::int64_t touched;  // The size of the blocks that contain those elements.
  };

  // Where a range of the bytes is now.
  enum class Whereabouts : std::uint8_t {
    kTogether,  // Contiguous in memory, so Lend returns it at once.
    kPatched,   // In a few pieces of memory, which only a copy of them all could join.
    kElsewhere,
  };

  Pager() = default;
  Pager(const Pager&) = delete;
  Pager& operator=(const Pager&) = delete;
  virtual ~Pager() = default;

  // Says where the range is. It never waits, and the answer is only a hint.
  virtual Whereabouts Locate(ByteRange range) = 0;
  // Lends the range if it is contiguous in host memory. It stays there while the loan lasts.
  virtual std::optional<Loan> Lend(ByteRange range) = 0;
  // Like Lend, but first makes the range contiguous on the executor's device, if that is worth the
  // time and the memory.
  virtual absl::StatusOr<std::optional<Loan>> Fetch(const Executor& executor, const Need& need) = 0;
  // Copies bytes from wherever they are.
  virtual absl::Status Read(std::int64_t offset, std::span<std::byte> to, Stream& host) = 0;
};

}  // namespace tensoryard
