#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "engine/core/mutex.h"
#include "engine/memory/executor.h"

namespace tensoryard {

// Host memory that the versions of one name share, each through a lease on a range of its bytes.
//
// An arena starts as an ordinary buffer. When a lease first needs to grow, the buffer's pages move,
// without a copy, to addresses that have room after them. From then on the arena holds, and is
// charged for, only the bytes that some lease covers. Thread-safe.
class Arena {
 public:
  // Keeps a range of an arena's bytes valid and unchanged. For one thread at a time.
  class Lease {
   public:
    // Makes a new arena from the bytes of a dense tensor on the host, and leases them.
    explicit Lease(const Tensor& dense);
    Lease(Lease&& other) noexcept = default;
    Lease& operator=(Lease&& other) noexcept;
    ~Lease();

    ByteRange range() const { return range_; }
    // Whether an op or a transfer is reading any of the arena.
    bool is_in_use() const;
    // Whether no other lease or tensor can see any of `range`, which starts within this lease.
    bool IsAloneIn(ByteRange range) const;

    // Both take a range within this lease. Part returns another lease on it, and Pin returns a
    // buffer over it. The arena cannot move in memory while that buffer exists.
    Lease Part(ByteRange range) const;
    std::shared_ptr<Buffer> Pin(ByteRange range) const;

    // Extends the lease to the end of `range`, if needed, and returns whether the holder may now
    // write to that range. The holder may not if another lease or tensor can see any of it.
    absl::StatusOr<bool> Claim(ByteRange range, Streams& streams);

   private:
    // The caller has already added this lease to the arena's counts.
    Lease(std::shared_ptr<Arena> arena, ByteRange range)
        : arena_(std::move(arena)), range_(range) {}

    std::shared_ptr<Arena> arena_;
    ByteRange range_;
  };

  explicit Arena(std::shared_ptr<Buffer> buffer);
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

 private:
  struct Pinned;

  // Adds `change` to the number of leases on each byte, and frees those that are left with none.
  void Count(ByteRange range, int change) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool HasAtMost(int leases, ByteRange range) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool IsFreeFor(ByteRange own, ByteRange wanted) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::int64_t LeasedBytes() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void FreePagesWithin(ByteRange range) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Grows the mapping to reach `end`, with room to spare for later appends.
  bool MakeRoom(std::int64_t end, std::int64_t most_room) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool WaitUntilUnpinned() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::byte* At(std::int64_t offset) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return data_ + (offset - mapped_.begin);
  }

  mutable Mutex mutex_;
  Condition changed_;
  // The buffer that the arena started as. It is null once the arena has a mapping of its own.
  std::shared_ptr<Buffer> buffer_ ABSL_GUARDED_BY(mutex_);
  Charge charge_ ABSL_GUARDED_BY(mutex_);
  // The range of offsets that is mapped, and the address of its first byte.
  ByteRange mapped_ ABSL_GUARDED_BY(mutex_);
  std::byte* data_ ABSL_GUARDED_BY(mutex_);
  // How many leases cover the bytes from each offset to the next.
  std::map<std::int64_t, int> leases_ ABSL_GUARDED_BY(mutex_) = {{0, 0}};
  int pins_ ABSL_GUARDED_BY(mutex_) = 0;
  bool waits_to_move_ ABSL_GUARDED_BY(mutex_) = false;
  // Whether a wait for the pins to be released has already timed out.
  bool is_stuck_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace tensoryard
