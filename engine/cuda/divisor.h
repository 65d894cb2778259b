#pragma once

#include <cstdint>

#include "engine/core/portability.h"

namespace tensoryard::cuda {

// A positive number that kernels divide by. A GPU has no instruction for that, so the host finds a
// reciprocal to multiply by, as in Granlund and Montgomery's "Division by invariant integers".
class Divisor {
 public:
  Divisor() = default;
#ifndef __CUDACC_RTC__
  explicit Divisor(std::int64_t value) : value_(value) {
    while ((std::uint64_t{1} << shift_) < static_cast<std::uint64_t>(value)) ++shift_;
    const auto rounded_down = static_cast<std::uint64_t>((__uint128_t{1} << (63 + shift_)) / value);
    reciprocal_ = rounded_down + 1;
    short_reciprocal_ = static_cast<std::uint32_t>(rounded_down >> 32) + 1;
  }
#endif

  TY_HOST_DEVICE std::int64_t value() const { return value_; }

  // The dividend must not be negative.
  TY_HOST_DEVICE friend std::int64_t operator/(std::int64_t dividend, const Divisor& divisor) {
    const std::uint64_t twice = static_cast<std::uint64_t>(dividend) * 2;
#ifdef __CUDA_ARCH__
    const std::uint64_t high = __umul64hi(twice, divisor.reciprocal_);
#else
    const auto high = static_cast<std::uint64_t>((__uint128_t{twice} * divisor.reciprocal_) >> 64);
#endif
    return static_cast<std::int64_t>(high >> divisor.shift_);
  }

  // This quicker form also needs the divisor to fit in an int32.
  TY_HOST_DEVICE friend std::int32_t operator/(std::int32_t dividend, const Divisor& divisor) {
    const std::uint64_t twice = static_cast<std::uint32_t>(dividend) * std::uint32_t{2};
    const auto high = static_cast<std::uint32_t>((twice * divisor.short_reciprocal_) >> 32);
    return static_cast<std::int32_t>(high >> divisor.shift_);
  }

 private:
  std::int64_t value_ = 0;
  std::uint64_t reciprocal_ = 0;
  std::uint32_t short_reciprocal_ = 0;
  int shift_ = 0;
};

}  // namespace tensoryard::cuda
