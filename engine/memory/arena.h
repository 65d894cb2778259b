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
  // Keeps a range of an arena's bytes as they are. For one thread at a time.
  class Lease {
   public:
    // The first lease of a new arena, on the bytes of a dense tensor that is on the host.
    explicit Lease(const Tensor& dense);
    Lease(Lease&& other) noexcept = default;
    Lease& operator=(Lease&& other) noexcept;
    ~Lease();

    ByteRange range() const { return range_; }
    // Whether an op or a transfer is reading any of the arena.
    bool is_in_use() const;
    // Whether no other lease or tensor can see any of the range, which starts within this lease.
    bool IsAloneIn(ByteRange range) const;

    // These two take some of this lease's range. While the buffer lasts, the arena cannot move.
    Lease Part(ByteRange range) const;
    std::shared_ptr<Buffer> Pin(ByteRange range) const;

    // Makes the lease end no sooner than `range` does, and says whether its holder may now write to
    // that range. It may not if another lease or tensor can see any of it.
    absl::StatusOr<bool> Claim(ByteRange range, Streams& streams);

   private:
    // The caller has counted the range.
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
  // Makes the mapping reach `end`, and well beyond it.
  bool MakeRoom(std::int64_t end, std::int64_t most_room) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool WaitUntilUnpinned() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::byte* At(std::int64_t offset) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return data_ + (offset - mapped_.begin);
  }

  mutable Mutex mutex_;
  Condition changed_;
  // Null once the arena has a mapping of its own.
  std::shared_ptr<Buffer> buffer_ ABSL_GUARDED_BY(mutex_);
  Charge charge_ ABSL_GUARDED_BY(mutex_);
  // The offsets that have addresses, and the address of the first.
  ByteRange mapped_ ABSL_GUARDED_BY(mutex_);
  std::byte* data_ ABSL_GUARDED_BY(mutex_);
  // How many leases cover the bytes from each offset to the next.
  std::map<std::int64_t, int> leases_ ABSL_GUARDED_BY(mutex_) = {{0, 0}};
  int pins_ ABSL_GUARDED_BY(mutex_) = 0;
  bool waits_to_move_ ABSL_GUARDED_BY(mutex_) = false;
  // Whether the pins have outlasted one wait already.
  bool is_stuck_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace tensoryard
