// The daemon's malloc is jemalloc. gRPC's buffers must be reused to be fast, and glibc, told to
// keep them, never gives back those at the top of its threads' arenas.

#include "server/allocator.h"

// The sanitizers bring a malloc of their own, which holds on to freed memory on purpose.
#ifdef TENSORYARD_SANITIZED
void tensoryard::server::AccountForHeap(Device& /*host*/) {}
void tensoryard::server::TrimHeap() {}
#else

#include <malloc.h>

#include <cstdlib>

#pragma GCC visibility push(default)
#include <jemalloc/jemalloc.h>
const char* malloc_conf = "background_thread:true,max_background_threads:1,dirty_decay_ms:2000";

// conda-forge's jemalloc lacks this one function, so a library that calls it would get glibc's
// memory, and give that to jemalloc's free.
extern "C" void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return memalign(alignment, size);
}
#pragma GCC visibility pop

#include <unistd.h>

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace tensoryard::server {
namespace {

std::int64_t HeapStatistic(const char* name) {
  std::uint64_t epoch = 1;
  mallctl("epoch", nullptr, nullptr, &epoch, sizeof(epoch));
  std::int64_t value = 0;
  std::size_t size = sizeof(value);
  mallctl(name, &value, &size, nullptr, 0);
  return value;
}

// Besides the tensors that the budget already counts.
std::int64_t HeapBeyondTensors(const Device& host, const char* statistic) {
  const std::int64_t tensors_before = host.HeapBytes();
  const std::int64_t bytes = HeapStatistic(statistic);
  return bytes - std::max(tensors_before, host.HeapBytes());
}

void PurgeHeap() {
  mallctl(absl::StrCat("arena.", MALLCTL_ARENAS_ALL, ".purge").c_str(), nullptr, nullptr, nullptr,
          0);
}

}  // namespace

void AccountForHeap(Device& host) {
  const std::int64_t limit = host.budget().limit();
  const std::int64_t allowance = std::max(limit / 16, 96 * kMiB);
  if (HeapBeyondTensors(host, "stats.resident") <= allowance) return host.SetAside(0);
  PurgeHeap();
  host.SetAside(
      std::clamp<std::int64_t>(HeapBeyondTensors(host, "stats.active") - allowance, 0, limit / 2));
}

void TrimHeap() {
  unsigned shared_arena = 0;
  mallctl("thread.arena", nullptr, nullptr, &shared_arena, sizeof(shared_arena));
  constexpr std::int64_t kMostKept = 36 * kMiB;
  const std::string freed_pages = absl::StrCat("stats.arenas.", MALLCTL_ARENAS_ALL, ".pdirty");
  if (HeapStatistic(freed_pages.c_str()) * getpagesize() > kMostKept) PurgeHeap();
}

}  // namespace tensoryard::server

#endif
