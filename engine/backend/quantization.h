#pragma once

// The arithmetic of the block-scaled codecs, shared by every device. Stored blobs depend on it:
// Decode must never change. It is compiled without fused multiply-add, so devices agree to the bit.

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "engine/core/element_cast.h"

namespace tensoryard {

inline constexpr std::int64_t kQuantizationBlock = 256;

// How many numbers describe a block's range.
constexpr std::int64_t RangeWidth(DType code_dtype) { return code_dtype == DType::kUint8 ? 2 : 1; }

template <typename T>
TY_HOST_DEVICE T RoundToEven(T value) {
  if constexpr (std::is_same_v<T, float>) {
    return rintf(value);
  } else {
    return rint(value);
  }
}

// Signed integer codes span [-scale, scale]. Float codes take a power of two as their scale, so
// that values which already fit them come back exactly.
template <typename T, typename Code>
struct Quantizer {
  T scale;

  // The code for a value equal to `scale`.
  static constexpr T kUnit = std::is_same_v<Code, std::int8_t>    ? 127
                             : std::is_same_v<Code, std::int16_t> ? 32767
                             : std::is_same_v<Code, Float8E4M3>   ? 128
                                                                  : 16384;

  TY_HOST_DEVICE static Quantizer Covering(T low, T high) {
    T peak = -low > high ? -low : high;
    if constexpr (kIsNarrowFloat<Code>) {
      using Bits = BitsOf<T>;
      constexpr int kMantissaBits = sizeof(T) == 4 ? 23 : 52;
      const Bits exponent = BitsAs<Bits>(peak) << 1 >> (kMantissaBits + 1);
      peak = BitsAs<T>((exponent == 0 ? Bits{1} : exponent) << kMantissaBits);
    }
    return {peak > 0 ? peak : 1};
  }

  TY_HOST_DEVICE Code Encode(T value) const {
    const T scaled = value / scale * kUnit;
    if constexpr (kIsNarrowFloat<Code>) {
      return Cast<Code>(scaled);
    } else {
      return static_cast<Code>(static_cast<std::int32_t>(RoundToEven(scaled)));
    }
  }

  TY_HOST_DEVICE T Decode(Code code) const {
    return Clamped(Cast<T>(code) / kUnit * scale, kLowest<T>, kLargest<T>);
  }
};

// Unsigned codes span [low, high], and both ends come back exactly.
template <typename T>
struct Quantizer<T, std::uint8_t> {
  T low;
  T high;

  // Adding zero turns -0 into 0, which devices' minimum and maximum need not order alike.
  TY_HOST_DEVICE static Quantizer Covering(T low, T high) { return {low + 0, high + 0}; }

  TY_HOST_DEVICE std::uint8_t Encode(T value) const {
    // Halving keeps a span that would overflow finite.
    const T shrink = high - low > kLargest<T> ? T{0.5} : T{1};
    const T span = (high * shrink) - (low * shrink);
    const T share = ((value * shrink) - (low * shrink)) / (span > 0 ? span : 1);
    return static_cast<std::uint8_t>(static_cast<std::int32_t>(RoundToEven(share * 255)));
  }

  TY_HOST_DEVICE T Decode(std::uint8_t code) const {
    const T share = static_cast<T>(code) / 255;
    return Clamped((low * (1 - share)) + (high * share), low, high);
  }
};

// Calls `visit(T{}, Code{})` with the types of the values and of their codes.
template <typename Visitor>
decltype(auto) VisitQuantizer(DType value_dtype, DType code_dtype, Visitor&& visit) {
  return VisitRealFloat(value_dtype, [&](auto value) {
    switch (code_dtype) {
      case DType::kInt8: return visit(value, std::int8_t{});
      case DType::kInt16: return visit(value, std::int16_t{});
      case DType::kUint8: return visit(value, std::uint8_t{});
      case DType::kFloat16: return visit(value, Float16{});
      case DType::kBFloat16: return visit(value, BFloat16{});
      default: return visit(value, Float8E4M3{});
    }
  });
}

}  // namespace tensoryard
