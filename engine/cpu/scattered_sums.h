#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <type_traits>

#include "engine/backend/thresholds.h"
#include "engine/core/sizes.h"
#include "engine/cpu/index_prefetch.h"

namespace tensoryard::cpu {

// Stands for an array of terms that are all 1.
struct Ones {};

// Adds each term to the total that its index picks, in order. `terms` is a pointer, or Ones. It
// stops at an index that is out of range, and returns how many terms it has added.
template <typename T, typename Index, typename Terms>
std::int64_t AddAtIndices(std::span<T> totals, std::span<const Index> indices, Terms terms) {
  // The indices and terms are prefetched this many places ahead, and so have arrived by the time
  // that the totals are prefetched.
  constexpr std::int64_t kStreamsAhead = 256;
  const auto place_of = [&](std::int64_t k) {
    return static_cast<std::uint64_t>(std::int64_t{indices[k]});
  };
  const auto add = [&](std::int64_t k) {
    const std::uint64_t place = place_of(k);
    if (place >= totals.size()) return false;
    __builtin_prefetch(indices.data() + k + kStreamsAhead);
    if constexpr (std::is_same_v<Terms, Ones>) {
      ++totals[place];
    } else {
      __builtin_prefetch(terms + k + kStreamsAhead);
      totals[place] = totals[place] + terms[k];
    }
    return true;
  };
  std::int64_t k = 0;
  if (std::ssize(totals) > Threshold(256 * kKiB, 256) / std::int64_t{sizeof(T)}) {
    for (; k + kIndicesAhead < std::ssize(indices) && add(k); ++k)
      __builtin_prefetch(
          &totals[std::min<std::uint64_t>(place_of(k + kIndicesAhead), totals.size() - 1)], 1);
  }
  while (k < std::ssize(indices) && add(k)) ++k;
  return k;
}

}  // namespace tensoryard::cpu
