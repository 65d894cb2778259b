#pragma once

// NVRTC has no standard library, and the machine that runs the daemon need have no headers. This is
// as much of one as fused_kernel.h needs; the build makes the standard headers themselves empty.

#define __BYTE_ORDER__ 1234
#define __ORDER_LITTLE_ENDIAN__ 1234

namespace std {

using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long;
using uintptr_t = unsigned long;
using size_t = unsigned long;

template <typename A, typename B>
inline constexpr bool is_same_v = false;
template <typename T>
inline constexpr bool is_same_v<T, T> = true;
template <typename T, typename... Options>
inline constexpr bool is_among = (is_same_v<T, Options> || ...);
template <typename T>
inline constexpr bool is_floating_point_v = is_among<T, float, double>;
template <typename T>
inline constexpr bool is_unsigned_v = is_among<T, bool, uint8_t, uint16_t, uint32_t, uint64_t>;
template <typename T>
inline constexpr bool is_signed_v = is_among<T, int8_t, int16_t, int32_t, int64_t, float, double>;
template <typename T>
inline constexpr bool is_integral_v =
    is_unsigned_v<T> || (is_signed_v<T> && !is_floating_point_v<T>);

template <typename T>
inline constexpr bool is_arithmetic_v = is_integral_v<T> || is_floating_point_v<T>;

template <bool kCondition, typename Then, typename Otherwise>
struct conditional {
  using type = Then;
};
template <typename Then, typename Otherwise>
struct conditional<false, Then, Otherwise> {
  using type = Otherwise;
};
template <bool kCondition, typename Then, typename Otherwise>
using conditional_t = typename conditional<kCondition, Then, Otherwise>::type;

// Both only for types at least as wide as int.
template <typename A, typename B>
using common_type_t = decltype(A{} + B{});
template <typename T>
using make_unsigned_t = conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <typename T>
struct numeric_limits {
  static constexpr T max() {
    if constexpr (is_floating_point_v<T>) {
      return static_cast<T>(sizeof(T) == 4 ? 0x1.fffffep127 : 0x1.fffffffffffffp1023);
    } else {
      return static_cast<T>(~uint64_t{0} >> (64 - (8 * sizeof(T)) + is_signed_v<T>));
    }
  }
  static constexpr T infinity() {
    return static_cast<T>(__builtin_bit_cast(double, 0x7ffUL << 52));
  }
  static constexpr T lowest() {
    return static_cast<T>(is_floating_point_v<T> ? -max() : is_signed_v<T> ? -max() - 1 : 0);
  }
};

// As in the standard, integers are taken as doubles.
#define TY_MATH(name)                                                  \
  template <typename T, typename... Others>                            \
  auto name(T x, Others... others) {                                   \
    using Real = conditional_t<is_same_v<T, float>, float, double>;    \
    return ::name(static_cast<Real>(x), static_cast<Real>(others)...); \
  }
// clang-format off
TY_MATH(acos) TY_MATH(acosh) TY_MATH(asin) TY_MATH(asinh) TY_MATH(atan) TY_MATH(atan2)
TY_MATH(atanh) TY_MATH(ceil) TY_MATH(copysign) TY_MATH(cos) TY_MATH(cosh) TY_MATH(exp)
TY_MATH(expm1) TY_MATH(fabs) TY_MATH(floor) TY_MATH(fma) TY_MATH(fmod) TY_MATH(hypot) TY_MATH(log)
TY_MATH(log10) TY_MATH(log1p) TY_MATH(log2) TY_MATH(nextafter) TY_MATH(pow) TY_MATH(rint)
TY_MATH(sin) TY_MATH(sinh) TY_MATH(sqrt) TY_MATH(tan) TY_MATH(tanh) TY_MATH(trunc) TY_MATH(abs)
TY_MATH(cbrt) TY_MATH(erf) TY_MATH(exp2)
#undef TY_MATH

// Only the host's code uses the rest, which has merely to parse.
template <typename T, size_t kSize> struct array {
  T elements[kSize];
  constexpr size_t size() const { return kSize; }
  constexpr const T& operator[](size_t i) const { return elements[i]; }
  const T* begin() const;
  const T* end() const;
};
template <typename T, typename... Rest> array(T, Rest...) -> array<T, 1 + sizeof...(Rest)>;
template <typename T> struct span { T& operator[](size_t) const; };
template <typename T> struct optional { template <typename U> constexpr optional(U) {} };
inline constexpr int nullopt = 0;
struct string_view {};

}  // namespace std
// clang-format on
