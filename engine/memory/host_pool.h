#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>

#include "engine/core/mutex.h"
#include "engine/core/sizes.h"

namespace tensoryard {

// Host memory for tensors. Large blocks lie on huge pages and are kept for reuse, since faulting in
// fresh pages costs several times more than filling them. Thread-safe.
class HostPool {
 public:
  using Clock = std::chrono::steady_clock;

  // A block of this size or more is a mapping of its own, in whole pages. Smaller ones come from
  // malloc.
  static constexpr std::int64_t kSmallestMapping = 256 * kKiB;
  static constexpr std::int64_t kHugePage = 2 * kMiB;

  static std::int64_t PageBytes();

  HostPool() = default;
  HostPool(const HostPool&) = delete;
  HostPool& operator=(const HostPool&) = delete;
  ~HostPool();

  // Returns null when the system has no memory. Before it maps new pages, it shrinks the cache of
  // freed blocks to `cache_limit` bytes.
  std::byte* Allocate(std::int64_t bytes, std::int64_t cache_limit);
  void Free(std::byte* data, std::int64_t bytes);

  // Gives the blocks that were freed before `cutoff` back to the system.
  void ReleaseFreedBefore(Clock::time_point cutoff);
  void ShrinkTo(std::int64_t cache_limit);

  std::int64_t cached_bytes() const;
  // The total size of the small blocks in use, which come from malloc.
  std::int64_t heap_bytes() const { return heap_bytes_.load(std::memory_order_relaxed); }

 private:
  struct Cached {
    std::byte* data;
    Clock::time_point freed;
    std::int64_t misses_before;  // The value of `misses_` when it was freed.
  };
  using Cache = std::multimap<std::int64_t, Cached>;

  // The end of a mapping, beyond the block that is in use. It counts as cached, and rejoins the
  // block when that is freed, so lengths that vary a little from step to step cost no system calls.
  struct Spare {
    std::int64_t bytes;
    Clock::time_point since;
  };

  // These two return null if no block suits. The second enlarges a block.
  std::byte* TakeCached(std::int64_t bytes);
  std::byte* TakeOutgrown(std::int64_t bytes);
  void KeepSpare(std::byte* start, std::int64_t bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  mutable Mutex mutex_;
  Cache cache_ ABSL_GUARDED_BY(mutex_);                         // Freed blocks, keyed by size.
  std::map<std::byte*, Spare> spares_ ABSL_GUARDED_BY(mutex_);  // Keyed by where their blocks end.
  std::int64_t cached_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::int64_t misses_ ABSL_GUARDED_BY(mutex_) = 0;  // Requests that no cached block fitted.
  std::atomic<std::int64_t> heap_bytes_ = 0;
};

}  // namespace tensoryard
