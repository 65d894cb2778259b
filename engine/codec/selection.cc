#include "engine/codec/selection.h"

#include <algorithm>
#include <numeric>

#include "engine/core/status.h"

namespace tensoryard::codec {
namespace {

struct Selected {
  double magnitude = 1;
  std::uint64_t larger = 0;
  std::uint64_t equal = 0;
};

// Finds the `rank`th largest magnitude, or the smallest, by one digit of its bits in each pass.
absl::StatusOr<Selected> Select(Stream& stream, const Reals& values, std::uint64_t rank) {
  Selected selected;
  std::uint64_t prefix = 0;
  for (int bits_left = static_cast<int>(8 * ItemSize(values.dtype)) - 1; bits_left > 0;) {
    const int digit_bits = std::min(bits_left, kHistogramBits);
    bits_left -= digit_bits;
    prefix <<= digit_bits;
    Histogram counts;
    TY_RETURN_IF_ERROR(stream.CountMagnitudes(
        {.values = values, .shift = bits_left, .first_bin = prefix}, counts));
    std::size_t digit = std::size_t{1} << digit_bits;
    const std::uint64_t total =
        std::accumulate(counts.begin(), counts.begin() + digit, selected.larger);
    if (total == 0) return selected;
    rank = std::min(rank, total);
    while (selected.larger + counts[--digit] < rank) selected.larger += counts[digit];
    selected.equal = counts[digit];
    prefix += digit;
  }
  selected.magnitude = RealFromBits(values.dtype, prefix);
  return selected;
}

}  // namespace

absl::StatusOr<double> ThresholdSending(Stream& stream, const Reals& values, std::int64_t wanted) {
  const std::uint64_t rank = std::max<std::int64_t>(wanted, 1);
  TY_ASSIGN_OR_RETURN(Selected selected, Select(stream, values, rank));
  const bool nearer_without_ties = 2 * (rank - selected.larger) < selected.equal;
  if (nearer_without_ties && selected.larger > 0) {
    TY_ASSIGN_OR_RETURN(selected, Select(stream, values, selected.larger));
  }
  return selected.magnitude;
}

}  // namespace tensoryard::codec
