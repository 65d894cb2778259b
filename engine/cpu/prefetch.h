#pragma once

// A loop that works on what it reads keeps the processor from reading far ahead by itself.

#include <cstddef>
#include <cstdint>

#include "hwy/cache_control.h"

namespace tensoryard::cpu {

inline constexpr std::int64_t kCacheLineBytes = 64;

// The bytes may lie beyond the array, which does no harm.
HWY_INLINE void Prefetch(const void* from, std::int64_t bytes) {
  for (std::int64_t at = 0; at < bytes; at += kCacheLineBytes)
    hwy::Prefetch(static_cast<const std::byte*>(from) + at);
}

// For a loop that is about to read `count` elements `here`, at one of kStreams places side by side.
template <int kStreams = 1, typename T>
HWY_INLINE void PrefetchAhead(const T* here, std::int64_t count) {
  // On Zen 4, four streams are a tenth slower if they reach as far as two do.
  constexpr std::int64_t kBytesInFlight = kStreams == 1 ? 8192 : kStreams == 2 ? 4096 : 2048;
  Prefetch(here + (kBytesInFlight / kStreams / sizeof(T)), count * sizeof(T));
}

}  // namespace tensoryard::cpu
