#pragma once

// The rules for converting one element, shared by every device and by the clients.

#include <cstdint>
#include <limits>
#include <type_traits>

#include "engine/core/element.h"

namespace tensoryard {

template <typename T>
inline constexpr T kLargest = std::numeric_limits<T>::max();
template <typename T>
inline constexpr T kLowest = std::numeric_limits<T>::lowest();

// Clamps `value` to [low, high]. A NaN stays NaN.
template <typename T>
TY_HOST_DEVICE T Clamped(T value, T low, T high) {
  value = value < low ? low : value;
  return value > high ? high : value;
}

// Converts to float32, setting the last bit when the result is inexact. Rounding that again to a
// narrower float gives what one rounding of the original would.
TY_HOST_DEVICE float RoundToOdd(double value) {
  const auto nearest = static_cast<float>(value);
  const double back = nearest;
  const bool overshot = (back < 0 ? -back : back) > (value < 0 ? -value : value);
  const bool inexact = back < value || back > value;
  return BitsAs<float>((BitsAs<std::uint32_t>(nearest) - static_cast<std::uint32_t>(overshot)) |
                       static_cast<std::uint32_t>(inexact));
}

template <typename Integer>
  requires std::is_integral_v<Integer>
TY_HOST_DEVICE float RoundToOdd(Integer value) {
  if constexpr (sizeof(Integer) <= 2) {
    return static_cast<float>(value);
  } else if constexpr (sizeof(Integer) == 4) {
    return RoundToOdd(static_cast<double>(value));
  } else {
    // Where a double would round, fold the low bits into one, which is all that rounding needs.
    const auto bits = static_cast<std::uint64_t>(value);
    const std::uint64_t folded = (bits | ((bits & 0x7ff) + 0x7ff)) & ~std::uint64_t{0x7ff};
    constexpr std::uint64_t kExact = std::uint64_t{1} << 53;
    const bool fits = bits < kExact || (std::is_signed_v<Integer> && 0 - bits < kExact);
    return RoundToOdd(static_cast<double>(static_cast<Integer>(fits ? bits : folded)));
  }
}

// Rounds towards zero, clamps to the range of `To`, and maps NaN to 0.
template <typename To, typename From>
TY_HOST_DEVICE To FloatToInteger(From value) {
  constexpr From kLow = static_cast<From>(kLowest<To>);
  constexpr From kBeyond = static_cast<From>((kLargest<To> >> 1) + 1) * 2;
  From safe = value > kLow ? value : kLow;
  safe = value < kBeyond ? safe : From{0};
  return value >= kBeyond ? kLargest<To> : static_cast<To>(safe);
}

template <typename To, typename From>
TY_HOST_DEVICE To SaturateInteger(From value) {
  if constexpr (static_cast<std::int64_t>(kLowest<From>) < static_cast<std::int64_t>(kLowest<To>)) {
    value = value < static_cast<From>(kLowest<To>) ? static_cast<From>(kLowest<To>) : value;
  }
  if constexpr (static_cast<std::uint64_t>(kLargest<From>) >
                static_cast<std::uint64_t>(kLargest<To>)) {
    value = value > static_cast<From>(kLargest<To>) ? static_cast<From>(kLargest<To>) : value;
  }
  return static_cast<To>(value);
}

// Converts by the rules in docs/operations.md. Ops refuse to convert complex to real, but this
// function takes the real part.
template <typename To, typename From>
TY_HOST_DEVICE To Cast(From value, bool saturate = false) {
  if constexpr (std::is_same_v<From, BoolByte>) {
    return Cast<To>(static_cast<std::uint8_t>(value != BoolByte{}), saturate);
  } else if constexpr (kIsNarrowFloat<From>) {
    return Cast<To>(value.ToFloat(), saturate);
  } else if constexpr (std::is_same_v<To, BoolByte>) {
    return static_cast<BoolByte>(!(value == From{}));
  } else if constexpr (kIsComplex<To> && kIsComplex<From>) {
    using Part = typename To::Component;
    return {Cast<Part>(value.real, saturate), Cast<Part>(value.imag, saturate)};
  } else if constexpr (kIsComplex<To>) {
    return {Cast<typename To::Component>(value, saturate), 0};
  } else if constexpr (kIsComplex<From>) {
    return Cast<To>(value.real, saturate);
  } else if constexpr (kIsNarrowFloat<To> && std::is_same_v<From, float>) {
    return To::FromFloat(value, saturate);
  } else if constexpr (kIsNarrowFloat<To>) {
    return To::FromFloat(RoundToOdd(value), saturate);
  } else if constexpr (std::is_floating_point_v<To>) {
    const auto rounded = static_cast<To>(value);
    return saturate ? Clamped(rounded, kLowest<To>, kLargest<To>) : rounded;
  } else if constexpr (std::is_floating_point_v<From>) {
    return FloatToInteger<To>(value);
  } else {
    return saturate ? SaturateInteger<To>(value) : static_cast<To>(value);
  }
}

// Returns element `index` of an array whose dtype is known only at run time.
template <typename To>
TY_HOST_DEVICE To LoadAs(DType dtype, const void* array, std::int64_t index) {
  return VisitDType(
      dtype, [&]<typename From>(From) { return Cast<To>(static_cast<const From*>(array)[index]); });
}

template <typename From>
TY_HOST_DEVICE void StoreAs(DType dtype, void* array, std::int64_t index, From value,
                            bool saturate = false) {
  VisitDType(dtype,
             [&]<typename To>(To) { static_cast<To*>(array)[index] = Cast<To>(value, saturate); });
}

}  // namespace tensoryard
