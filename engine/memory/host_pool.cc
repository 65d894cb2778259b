#include "engine/memory/host_pool.h"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>
#include <vector>

#include "engine/backend/device.h"
#include "engine/core/sizes.h"

namespace tensoryard {
namespace {

constexpr std::int64_t kHugePage = HostPool::kHugePage;

std::int64_t MappedSize(std::int64_t bytes) { return RoundUp(bytes, HostPool::PageBytes()); }

void Unmap(std::byte* data, std::int64_t bytes) {
  ASAN_UNPOISON_MEMORY_REGION(data, bytes);
  if (bytes > 0) munmap(data, bytes);
}

// Starts at a huge page if it spans one. Smaller mappings are left to merge with their neighbours,
// since the kernel limits their number.
std::byte* MapPages(std::int64_t bytes) {
  const std::int64_t slack = bytes < kHugePage ? 0 : kHugePage;
  void* mapping =
      mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  if (slack == 0) return static_cast<std::byte*>(mapping);
  const auto address = reinterpret_cast<std::intptr_t>(mapping);
  const std::int64_t lead = RoundUp(address, kHugePage) - address;
  std::byte* data = static_cast<std::byte*>(mapping) + lead;
  Unmap(data - lead, lead);
  Unmap(data + bytes, slack - lead);
  madvise(data, bytes, MADV_HUGEPAGE);
  return data;
}

// Moves a block's pages to the start of a longer mapping. If that fails, it frees them instead.
std::byte* Enlarge(std::byte* data, std::int64_t bytes, std::int64_t new_bytes) {
  ASAN_UNPOISON_MEMORY_REGION(data, bytes);
  std::byte* place = MapPages(new_bytes);
  if (place == nullptr ||
      mremap(data, bytes, new_bytes, MREMAP_MAYMOVE | MREMAP_FIXED, place) == MAP_FAILED) {
    // The kernel may have unmapped `place` already, so that another thread could own it by now.
    Unmap(data, bytes);
    return nullptr;
  }
  if (new_bytes >= kHugePage) madvise(place, new_bytes, MADV_HUGEPAGE);
  return place;
}

// aligned_alloc bypasses glibc's per-thread cache, and malloc does not. The byte before
// the block says how far back the allocation starts.
std::byte* AllocateSmall(std::int64_t bytes) {
  auto* start = static_cast<std::byte*>(std::malloc(bytes + kBlockAlignment));
  if (start == nullptr) return nullptr;
  const std::int64_t lead =
      kBlockAlignment - (reinterpret_cast<std::intptr_t>(start) % kBlockAlignment);
  start[lead - 1] = static_cast<std::byte>(lead);
  return start + lead;
}

void FreeSmall(std::byte* data) { std::free(data - static_cast<int>(data[-1])); }

}  // namespace

std::int64_t HostPool::PageBytes() {
  static const std::int64_t page = sysconf(_SC_PAGESIZE);
  return page;
}

HostPool::~HostPool() { ShrinkTo(0); }

std::byte* HostPool::Allocate(std::int64_t bytes, std::int64_t cache_limit) {
  if (bytes < kSmallestMapping) {
    std::byte* data = AllocateSmall(bytes);
    if (data != nullptr) heap_bytes_.fetch_add(bytes, std::memory_order_relaxed);
    return data;
  }
  bytes = MappedSize(bytes);
  if (std::byte* reused = TakeCached(bytes)) return reused;
  std::byte* const enlarged = TakeOutgrown(bytes);
  ShrinkTo(cache_limit);
  if (enlarged != nullptr) return enlarged;
  if (std::byte* fresh = MapPages(bytes)) return fresh;
  ShrinkTo(0);
  return MapPages(bytes);
}

void HostPool::Free(std::byte* data, std::int64_t bytes) {
  if (bytes < kSmallestMapping) {
    heap_bytes_.fetch_sub(bytes, std::memory_order_relaxed);
    return FreeSmall(data);
  }
  bytes = MappedSize(bytes);
  ASAN_POISON_MEMORY_REGION(data, bytes);
  const MutexLock lock(mutex_);
  cached_bytes_ += bytes;
  if (const auto spare = spares_.extract(data + bytes)) bytes += spare.mapped().bytes;
  // Of equal blocks the newest is reused first, since the processor's caches may still hold it.
  cache_.emplace_hint(cache_.lower_bound(bytes), bytes,
                      Cached{.data = data, .freed = Clock::now(), .misses_before = misses_});
}

void HostPool::KeepSpare(std::byte* start, std::int64_t bytes) {
  if (bytes == 0) return;
  ASAN_POISON_MEMORY_REGION(start, bytes);
  spares_.emplace(start, Spare{bytes, Clock::now()});
  cached_bytes_ += bytes;
}

std::byte* HostPool::TakeCached(std::int64_t bytes) {
  const MutexLock lock(mutex_);
  const auto fit = cache_.lower_bound(bytes);
  if (fit == cache_.end() || fit->first > bytes + (bytes / 2)) return nullptr;
  const auto node = cache_.extract(fit);
  cached_bytes_ -= node.key();
  KeepSpare(node.mapped().data + bytes, node.key() - bytes);
  ASAN_UNPOISON_MEMORY_REGION(node.mapped().data, bytes);
  return node.mapped().data;
}

// An array that grows a little in each step leaves blocks behind that nothing will fit again. A
// block that a loop uses in every round is seldom idle for so many misses, and keeps its size.
std::byte* HostPool::TakeOutgrown(std::int64_t bytes) {
  constexpr std::int64_t kIdleMisses = 3;
  MutexLock lock(mutex_);
  ++misses_;
  auto near = cache_.lower_bound(bytes - (bytes / 4));
  if (near == cache_.end() || near->first >= bytes) return nullptr;
  // The last of equal blocks has been idle longest.
  near = std::prev(cache_.upper_bound(near->first));
  if (misses_ - near->second.misses_before <= kIdleMisses) return nullptr;
  const auto node = cache_.extract(near);
  cached_bytes_ -= node.key();
  lock.unlock();
  // The room for further growth takes no memory until it is used.
  const std::int64_t room = MappedSize(bytes / 4);
  std::byte* const data = Enlarge(node.mapped().data, node.key(), bytes + room);
  lock.lock();
  if (data != nullptr) KeepSpare(data + bytes, room);
  return data;
}

void HostPool::ShrinkTo(std::int64_t cache_limit) {
  MutexLock lock(mutex_);
  while (cached_bytes_ > cache_limit && !cache_.empty()) {
    const auto node = cache_.extract(std::prev(cache_.end()));
    cached_bytes_ -= node.key();
    lock.unlock();
    Unmap(node.mapped().data, node.key());
    lock.lock();
  }
  while (cached_bytes_ > cache_limit && !spares_.empty()) {
    const auto spare = spares_.extract(spares_.begin());
    cached_bytes_ -= spare.mapped().bytes;
    lock.unlock();
    Unmap(spare.key(), spare.mapped().bytes);
    lock.lock();
  }
}

void HostPool::ReleaseFreedBefore(Clock::time_point cutoff) {
  std::vector<std::pair<std::byte*, std::int64_t>> idle;
  {
    const MutexLock lock(mutex_);
    std::erase_if(cache_, [&](const auto& block) {
      if (block.second.freed < cutoff) idle.emplace_back(block.second.data, block.first);
      return block.second.freed < cutoff;
    });
    std::erase_if(spares_, [&](const auto& spare) {
      if (spare.second.since < cutoff) idle.emplace_back(spare.first, spare.second.bytes);
      return spare.second.since < cutoff;
    });
    for (const auto& [data, bytes] : idle) cached_bytes_ -= bytes;
  }
  for (const auto& [data, bytes] : idle) Unmap(data, bytes);
}

std::int64_t HostPool::cached_bytes() const {
  const MutexLock lock(mutex_);
  return cached_bytes_;
}

}  // namespace tensoryard
