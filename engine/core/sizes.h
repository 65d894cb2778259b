#pragma once

#include <cstdint>

#include "engine/core/portability.h"

namespace tensoryard {

inline constexpr int kMaxRank = 32;

inline constexpr std::int64_t kKiB = std::int64_t{1} << 10;
inline constexpr std::int64_t kMiB = std::int64_t{1} << 20;
inline constexpr std::int64_t kGiB = std::int64_t{1} << 30;

// An output this large would not stay in cache, so kernels write it with non-temporal stores.
inline constexpr std::int64_t kStreamingBytes = 8 * kMiB;

// No tensor is larger, which leaves room for sums and small multiples of sizes in 64 bits.
inline constexpr std::int64_t kMaxTensorBytes = std::int64_t{1} << 56;

TY_HOST_DEVICE constexpr std::int64_t CeilDiv(std::int64_t value, std::int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

TY_HOST_DEVICE constexpr std::int64_t RoundUp(std::int64_t value, std::int64_t multiple) {
  return CeilDiv(value, multiple) * multiple;
}

}  // namespace tensoryard
