#pragma once

// When a loop over a list of indices prefetches the elements that they pick.

#include <cstdint>

namespace tensoryard::cpu {

// The loop prefetches for the index that lies this many places on.
inline constexpr std::int64_t kIndicesAhead = 48;

// A line of fewer elements than this is in the cache anyway.
inline constexpr std::int64_t kLongestCachedLine = 32 << 10;

}  // namespace tensoryard::cpu
