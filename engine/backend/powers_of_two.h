#pragma once

// Exact scaling by powers of two, which keeps a computation's steps within the range of a double.
// None of it branches, so loops over it vectorize.

#include <cstdint>

#include "engine/core/element_cast.h"

namespace tensoryard {

// Adding this to a whole number leaves a double's biased exponent in the sum's lowest bits.
inline constexpr double kExponentAnchor = 0x1p52 + 1023;

// `exponent` is a whole number from -1022 to 1023.
TY_HOST_DEVICE double PowerOfTwo(double exponent) {
  return BitsAs<double>(BitsAs<std::uint64_t>(exponent + kExponentAnchor) << 52);
}

// The logarithm of a magnitude to base 2, rounded down and kept within -1022 to 1022.
TY_HOST_DEVICE double ExponentOf(double magnitude) {
  magnitude = magnitude > 0x1p-1022 ? magnitude : 0x1p-1022;
  magnitude = magnitude < 0x1p1022 ? magnitude : 0x1p1022;
  const std::uint64_t biased = BitsAs<std::uint64_t>(magnitude) >> 52;
  return BitsAs<double>(BitsAs<std::uint64_t>(0x1p52) | biased) - kExponentAnchor;
}

// Returns value * 2^exponent, where `exponent` is any whole number.
TY_HOST_DEVICE double TimesPowerOfTwo(double value, double exponent) {
  const double last = Clamped(exponent, -1000.0, 1000.0);
  const double middle = Clamped(exponent - last, -1000.0, 1000.0);
  const double first = Clamped(exponent - last - middle, -1000.0, 1000.0);
  return value * PowerOfTwo(first) * PowerOfTwo(middle) * PowerOfTwo(last);
}

}  // namespace tensoryard
