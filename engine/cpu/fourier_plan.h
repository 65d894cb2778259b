#pragma once

// The tables that Fourier transforms of one length need. They take memory in proportion to the
// length's square root, and the plans that were used last are kept.

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "engine/core/element.h"

namespace tensoryard::cpu {

// A length is smooth if it has no larger prime factor than this.
inline constexpr std::int64_t kLargestRadix = 127;
// The most lanes that a vector has on any processor.
inline constexpr std::int64_t kMostLanes = 16;

bool IsSmooth(std::int64_t length);
// Returns the smallest length of at least `least` that has only the factors 2, 3 and 5. A long one
// is also a multiple of 64.
std::int64_t NextFastLength(std::int64_t least);

// exp(-2 pi i k / n) for k in [0, n), as the product of entries from two short tables.
class RootsOfUnity {
 public:
  explicit RootsOfUnity(std::int64_t n);

  Complex<double> operator[](std::int64_t k) const {
    return coarse_[k >> shift_] * fine_[k & ((std::int64_t{1} << shift_) - 1)];
  }

 private:
  int shift_;
  std::vector<Complex<double>> coarse_;
  std::vector<Complex<double>> fine_;
};

// The tables for transforming several lines side by side, in place, by decimation in frequency.
template <typename T>
struct LanePlan {
  explicit LanePlan(std::int64_t points);

  std::int64_t length;
  std::vector<int> radices;
  std::vector<Complex<T>> roots;
  // Where each frequency ends up. One more place follows, for a half spectrum's last frequency.
  std::vector<std::int32_t> places;
};

// The tables for Bailey's four-step method, which treats one line as a matrix. Its columns are
// transformed, then multiplied by twiddle factors (the *twist*), and then its rows are transformed.
template <typename T>
struct SplitPlan {
  SplitPlan(std::int64_t rows, std::int64_t columns);

  LanePlan<T> down;
  LanePlan<T> across;
  RootsOfUnity roots;
  // For each row, the real and then the imaginary parts of the twist in its first kMostLanes
  // columns.
  std::vector<T> twists;
};

// The plans for a smooth length. At least one of `whole` and `split` is set.
template <typename T>
struct FourierPlan {
  static std::shared_ptr<const FourierPlan> For(std::int64_t length);
  explicit FourierPlan(std::int64_t length);

  std::optional<LanePlan<T>> whole;
  std::optional<SplitPlan<T>> split;
};

// The tables for transforming a real signal as a complex one of half the length, whose numbers are
// the signal's pairs, and for the inverse.
template <typename T>
struct HalvingPlan {
  static constexpr std::int64_t kStretch = 2048;

  // The length must be even.
  static std::shared_ptr<const HalvingPlan> For(std::int64_t length);
  explicit HalvingPlan(std::int64_t length);

  std::int64_t half;
  RootsOfUnity roots;
  // -i times the roots 1 to kStretch.
  std::vector<Complex<T>> turns;
};

}  // namespace tensoryard::cpu
