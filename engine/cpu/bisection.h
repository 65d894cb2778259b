#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "engine/backend/scalar_math.h"

namespace tensoryard::cpu {

// Binary searches that run in lockstep overlap their cache misses, and have no branch to predict.
inline constexpr std::int64_t kSearchesAtOnce = 16;

// Finds the insertion point of each of kSearchesAtOnce values: before equal values, or with kRight
// after them.
template <typename T, bool kRight>
void Bisect(std::span<const T> sorted, const T* wanted, std::int64_t* places) {
  // NaN comes after everything. It is dealt with last, so that the loop needs one comparison.
  const auto comes_before = [](T value, T key) { return kRight ? value <= key : value < key; };
  std::fill_n(places, kSearchesAtOnce, 0);
  for (std::int64_t left = std::ssize(sorted); left > 0;) {
    const std::int64_t half = (left + 1) / 2;
#pragma GCC unroll 16
    for (std::int64_t k = 0; k < kSearchesAtOnce; ++k)
      places[k] += half & -std::int64_t{comes_before(sorted[places[k] + half - 1], wanted[k])};
    left -= half;
  }
  for (std::int64_t k = 0; k < kSearchesAtOnce; ++k) {
    if (!scalar::IsNan(wanted[k])) continue;
    places[k] = std::ranges::partition_point(
                    sorted, [](T value) { return kRight || !scalar::IsNan(value); }) -
                sorted.begin();
  }
}

}  // namespace tensoryard::cpu
