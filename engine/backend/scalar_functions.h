#pragma once

// Every elementwise function, once, for every device. A line here makes an op.

#include <cstddef>

#include "engine/backend/scalar_math.h"
#include "engine/backend/scalar_rules.h"

namespace tensoryard::scalar {

// T is the dtype that it computes in: an integer, float, double or Complex.
#define TY_FUNCTION(Name, name, arity, traits, summary, expression)                                \
  struct Name {                                                                                    \
    static constexpr unsigned kTraits = traits;                                                    \
    static constexpr ScalarInfo kInfo = {name, arity, kTraits, summary};                           \
    template <typename T>                                                                          \
    TY_HOST_DEVICE static auto Apply(T a, [[maybe_unused]] T b, [[maybe_unused]] T c) {            \
      using Same = std::conditional_t<(kTraits & kGivesReal) != 0, RealOf<T>, T>;                  \
      return static_cast<std::conditional_t<(kTraits & kGivesBool) != 0, bool, Same>>(expression); \
    }                                                                                              \
  }

// One of the C library's, which complex_math.h has for complex numbers.
#define TY_LIBRARY_FUNCTION(Name, name, summary)               \
  template <typename T>                                        \
  TY_HOST_DEVICE T Name##Of(T a) {                             \
    if constexpr (kIsComplex<T>) {                             \
      return Cast<T>(complex::Name(Cast<complex::Number>(a))); \
    } else {                                                   \
      return std::name(a);                                     \
    }                                                          \
  }                                                            \
  TY_FUNCTION(Name, #name, 1, kFloats | kCostly, summary, Name##Of(a))

inline constexpr unsigned kFloats = kTakesReals | kTakesComplex;
inline constexpr unsigned kOrdered = kTakesIntegers | kTakesReals;
inline constexpr unsigned kNumbers = kTakesIntegers | kFloats;
inline constexpr unsigned kBits = kTakesBools | kTakesIntegers;
inline constexpr unsigned kComparison = kTakesBools | kOrdered | kGivesBool;
inline constexpr unsigned kLogic = kTakesBools | kTakesTruths | kGivesBool;

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses)
TY_FUNCTION(Add, "add", 2, kTakesBools | kNumbers, "a + b", Wrapping(a) + Wrapping(b));
TY_FUNCTION(Subtract, "subtract", 2, kNumbers, "a - b", Wrapping(a) - Wrapping(b));
TY_FUNCTION(Multiply, "multiply", 2, kTakesBools | kNumbers, "a * b", Times(a, b));
TY_FUNCTION(Maximum, "maximum", 2, kTakesBools | kOrdered, "The larger, or NaN", a > b || IsNan(a) ? a : b);
TY_FUNCTION(Minimum, "minimum", 2, kTakesBools | kOrdered, "The smaller, or NaN", a < b || IsNan(a) ? a : b);
TY_FUNCTION(Divide, "divide", 2, kFloats, "a / b", Quotient(a, b));
TY_FUNCTION(FloorDivide, "floor_divide", 2, kOrdered | kCostly, "a / b, rounded down", FloorQuotient(a, b));
TY_FUNCTION(Modulo, "remainder", 2, kOrdered | kCostly, "What floor_divide leaves", Remainder(a, b));
TY_FUNCTION(Pow, "pow", 2, kNumbers | kCostly, "a to the power b", Power(a, b));
TY_FUNCTION(Atan2, "atan2", 2, kTakesReals | kCostly, "The angle of the point (b, a)", std::atan2(a, b));
TY_FUNCTION(Hypot, "hypot", 2, kTakesReals | kCostly, "The length of (a, b)", std::hypot(a, b));
TY_FUNCTION(LogAddExp, "logaddexp", 2, kTakesReals | kCostly, "log(exp(a) + exp(b))", LogOfSumOfExps(a, b));
TY_FUNCTION(CopySign, "copysign", 2, kTakesReals, "a with the sign of b", std::copysign(a, b));
TY_FUNCTION(NextAfter, "nextafter", 2, kTakesReals | kCostly | kRefusesNarrow, "The float after a, towards b", std::nextafter(a, b));
TY_FUNCTION(Where, "where", 3, kTakesBools | kNumbers, "a where the condition holds, and b elsewhere", a == T{} ? c : b);

TY_FUNCTION(Equal, "equal", 2, kComparison | kTakesComplex, "a == b", a == b);
TY_FUNCTION(NotEqual, "not_equal", 2, kComparison | kTakesComplex, "a != b", !(a == b));
TY_FUNCTION(Less, "less", 2, kComparison, "a < b", a < b);
TY_FUNCTION(LessEqual, "less_equal", 2, kComparison, "a <= b", a <= b);
TY_FUNCTION(Greater, "greater", 2, kComparison, "a > b", a > b);
TY_FUNCTION(GreaterEqual, "greater_equal", 2, kComparison, "a >= b", a >= b);
TY_FUNCTION(LogicalAnd, "logical_and", 2, kLogic, "Whether both are true", a & b);
TY_FUNCTION(LogicalOr, "logical_or", 2, kLogic, "Whether either is true", a | b);
TY_FUNCTION(LogicalXor, "logical_xor", 2, kLogic, "Whether just one is true", a ^ b);
TY_FUNCTION(LogicalNot, "logical_not", 1, kLogic, "Whether x is false", a == 0);
TY_FUNCTION(BitwiseAnd, "bitwise_and", 2, kBits, "a & b", a & b);
TY_FUNCTION(BitwiseOr, "bitwise_or", 2, kBits, "a | b", a | b);
TY_FUNCTION(BitwiseXor, "bitwise_xor", 2, kBits, "a ^ b", a ^ b);
TY_FUNCTION(BitwiseInvert, "bitwise_invert", 1, kBits | kNegatesBools, "~x", ~Wrapping(a));
TY_FUNCTION(LeftShift, "bitwise_left_shift", 2, kTakesIntegers, "a << b", ShiftsAllOut(b) ? 0 : Wrapping(a) << b);
TY_FUNCTION(RightShift, "bitwise_right_shift", 2, kTakesIntegers, "a >> b", ShiftsAllOut(b) ? static_cast<T>(IsNegative(a) ? -1 : 0) : static_cast<T>(a >> b));

TY_FUNCTION(Negate, "negative", 1, kNumbers, "-x", Negative(a));
TY_FUNCTION(Positive, "positive", 1, kNumbers, "+x", a);
TY_FUNCTION(Abs, "abs", 1, kTakesBools | kNumbers | kGivesReal, "The magnitude", Magnitude(a));
TY_FUNCTION(Signum, "sign", 1, kNumbers, "x over its magnitude, or 0", Sign(a));
TY_FUNCTION(Square, "square", 1, kNumbers, "x * x", Times(a, a));
TY_FUNCTION(Reciprocal, "reciprocal", 1, kFloats, "1 / x", Quotient(Cast<T>(1), a));
TY_FUNCTION(Conj, "conj", 1, kNumbers | kKeepsIntegers, "The complex conjugate", Conjugate(a));
TY_FUNCTION(Real, "real", 1, kNumbers | kKeepsIntegers | kGivesReal, "The real part", Cast<RealOf<T>>(a));
TY_FUNCTION(Imag, "imag", 1, kNumbers | kGivesReal, "The imaginary part", ImaginaryPart(a));
TY_FUNCTION(Ceil, "ceil", 1, kOrdered | kKeepsIntegers, "x rounded up", std::ceil(a));
TY_FUNCTION(Floor, "floor", 1, kOrdered | kKeepsIntegers, "x rounded down", std::floor(a));
TY_FUNCTION(Trunc, "trunc", 1, kOrdered | kKeepsIntegers, "x rounded towards zero", std::trunc(a));
TY_FUNCTION(Round, "round", 1, kNumbers | kKeepsIntegers, "x rounded to nearest, and ties to even", Rounded(a));
TY_FUNCTION(TestNan, "isnan", 1, kFloats | kGivesBool, "Whether x is NaN", IsNan(a));
TY_FUNCTION(TestInf, "isinf", 1, kFloats | kGivesBool, "Whether x is infinite", IsInf(a));
TY_FUNCTION(TestFinite, "isfinite", 1, kFloats | kGivesBool, "Whether x is neither", !IsNan(a) && !IsInf(a));
TY_FUNCTION(SignBit, "signbit", 1, kTakesReals | kGivesBool, "Whether the sign bit is set", std::copysign(T{1}, a) < 0);

TY_LIBRARY_FUNCTION(Sqrt, sqrt, "The square root");
TY_LIBRARY_FUNCTION(Exp, exp, "e to the power x");
TY_LIBRARY_FUNCTION(Expm1, expm1, "exp(x) - 1");
TY_LIBRARY_FUNCTION(Log, log, "The natural logarithm");
TY_LIBRARY_FUNCTION(Log1p, log1p, "log(1 + x)");
TY_LIBRARY_FUNCTION(Log2, log2, "The logarithm to base 2");
TY_LIBRARY_FUNCTION(Log10, log10, "The logarithm to base 10");
TY_LIBRARY_FUNCTION(Sin, sin, "The sine");
TY_LIBRARY_FUNCTION(Cos, cos, "The cosine");
TY_LIBRARY_FUNCTION(Tan, tan, "The tangent");
TY_LIBRARY_FUNCTION(Asin, asin, "The inverse sine");
TY_LIBRARY_FUNCTION(Acos, acos, "The inverse cosine");
TY_LIBRARY_FUNCTION(Atan, atan, "The inverse tangent");
TY_LIBRARY_FUNCTION(Sinh, sinh, "The hyperbolic sine");
TY_LIBRARY_FUNCTION(Cosh, cosh, "The hyperbolic cosine");
TY_LIBRARY_FUNCTION(Tanh, tanh, "The hyperbolic tangent");
TY_LIBRARY_FUNCTION(Asinh, asinh, "The inverse of sinh");
TY_LIBRARY_FUNCTION(Acosh, acosh, "The inverse of cosh");
TY_LIBRARY_FUNCTION(Atanh, atanh, "The inverse of tanh");
TY_FUNCTION(Erf, "erf", 1, kTakesReals | kCostly, "The error function", std::erf(a));
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

#undef TY_FUNCTION
#undef TY_LIBRARY_FUNCTION

template <typename... Functions>
struct FunctionList {
  static constexpr std::array<ScalarInfo, sizeof...(Functions)> kInfos = {Functions::kInfo...};

  template <typename F>
  static constexpr ScalarFunction NumberOf() {
    int number = 0;
    static_cast<void>(((std::is_same_v<F, Functions> || (++number, false)) || ...));
    return static_cast<ScalarFunction>(number);
  }

  // Calls `visit(F{})` for the function with this number.
  TY_EITHER_SIDE
  template <typename Visitor>
  TY_HOST_DEVICE static void Visit(ScalarFunction function, Visitor&& visit) {
    int number = 0;
    ((number++ == static_cast<int>(function) ? visit(Functions{}) : void()), ...);
  }
};

// Those that ScalarFunction names come first, in its order.
using AllFunctions =
    FunctionList<Add, Multiply, Maximum, Minimum, Subtract, LogicalNot, Where, SignBit, Pow, Divide,
                 FloorDivide, Modulo, Atan2, Hypot, LogAddExp, CopySign, NextAfter, Equal, NotEqual,
                 Less, LessEqual, Greater, GreaterEqual, LogicalAnd, LogicalOr, LogicalXor,
                 BitwiseAnd, BitwiseOr, BitwiseXor, BitwiseInvert, LeftShift, RightShift, Negate,
                 Positive, Abs, Signum, Square, Reciprocal, Conj, Real, Imag, Ceil, Floor, Trunc,
                 Round, TestNan, TestInf, TestFinite, Sqrt, Exp, Expm1, Log, Log1p, Log2, Log10,
                 Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh, Erf>;

// Whether F is ever computed in T. Bools are computed as uint8.
template <typename F, typename T>
inline constexpr bool kComputesIn =
    kIsComplex<T>                 ? (F::kTraits & kTakesComplex) != 0
    : std::is_floating_point_v<T> ? (F::kTraits & kTakesReals) != 0
    : std::is_integral_v<T>
        ? (F::kTraits & (kTakesIntegers | kKeepsIntegers)) == kTakesIntegers ||
              (std::is_same_v<T, std::uint8_t> && (F::kTraits & kTakesBools) != 0)
        : false;

}  // namespace tensoryard::scalar
