#pragma once

// Software prefetching. A loop that computes on what it reads keeps the processor from reading far
// ahead by itself.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "hwy/cache_control.h"

namespace tensoryard::cpu {

inline constexpr std::int64_t kCacheLineBytes = 64;

// How this processor reads memory fastest.
struct ReadingHabits {
  // Zen 5 reads a fifth faster at one place than at kWays places side by side. On the earlier
  // processors that were measured, it is the other way round.
  bool prefers_one_place;
  // Whether the next lines of a sum of columns are best prefetched into L1, rather than into L2.
  bool fetches_lines_into_l1;
  // How far ahead to prefetch at each place, when a loop reads at one, at two, or at more.
  std::array<std::int64_t, 3> bytes_ahead;
};
extern const ReadingHabits kReadingHabits;

inline constexpr int kWays = 4;
// A loop over kWays places is best unrolled. If one instruction's loads jump from place to place by
// equal steps, Zen 5 reads a third slower. A loop that is too large to unroll takes this order.
inline constexpr std::array<int, kWays> kOrderOfWays = {0, 2, 1, 3};

// The range may reach beyond the array, which does no harm.
HWY_INLINE void Prefetch(const void* from, std::int64_t bytes) {
  for (std::int64_t at = 0; at < bytes; at += kCacheLineBytes)
    hwy::Prefetch(static_cast<const std::byte*>(from) + at);
}

// Prefetches bytes that will not be read until L1 has been filled with others.
HWY_INLINE void PrefetchToL2(const void* from, std::int64_t bytes) {
  for (std::int64_t at = 0; at < bytes; at += kCacheLineBytes)
    __builtin_prefetch(static_cast<const std::byte*>(from) + at, /*rw=*/0, /*locality=*/2);
}

// Prefetches for a loop that is about to read `count` elements `here`, and that reads sequentially
// at kStreams places side by side.
template <int kStreams = 1, typename T>
HWY_INLINE void PrefetchAhead(const T* here, std::int64_t count) {
  const std::int64_t ahead = kReadingHabits.bytes_ahead[std::min(kStreams, 3) - 1];
  Prefetch(reinterpret_cast<const std::byte*>(here) + ahead, count * sizeof(T));
}

// Prefetches for a loop that reads one long array sequentially, and is about to read `bytes` of it
// `here`. Unless the processor prefers one place, this fetches the next window of memory at four
// places in turn.
HWY_INLINE void PrefetchNextWindow(const void* here, std::int64_t bytes) {
  if (kReadingHabits.prefers_one_place)
    return PrefetchAhead(static_cast<const std::byte*>(here), bytes);
  constexpr std::uintptr_t kWindow = 64 << 10;
  constexpr std::uintptr_t kTurn = 2 * kCacheLineBytes;
  for (std::int64_t done = 0; done < bytes; done += kTurn) {
    const std::byte* at = static_cast<const std::byte*>(here) + done;
    const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(at) % kWindow;
    const std::uintptr_t turn = offset / kTurn;
    const std::byte* to = at + (kWindow - offset + (turn % 4 * (kWindow / 4)) + (turn / 4 * kTurn));
    PrefetchToL2(to + (offset & kCacheLineBytes), 1);
    if (bytes > kCacheLineBytes) PrefetchToL2(to + (~offset & kCacheLineBytes), 1);
  }
}

}  // namespace tensoryard::cpu
