#pragma once

// The arithmetic of each Reduction, for every device.
//
// A reducer turns each term into a State, merges States in any grouping, and finishes the last one
// into a Result. A State has the range that a result needs on its way, so nothing overflows or
// underflows unless the result itself does. Its parts all have one type, and there are no branches,
// so that the CPU can keep many States side by side in vectors.

#include <cmath>
#include <limits>

#include "engine/backend/kernel_args.h"
#include "engine/backend/powers_of_two.h"

namespace tensoryard::reducer {

// The State of a reducer: a few numbers of one type.
template <typename T, int kCount>
struct Parts {
  using Part = T;
  static constexpr int kParts = kCount;

  TY_HOST_DEVICE friend Parts operator+(Parts a, Parts b) {
    for (int i = 0; i < kCount; ++i) a.of[i] += b.of[i];
    return a;
  }

  T of[kCount];
};

// The base of the reducers whose States merge by adding their parts.
template <typename T, int kCount>
struct Additive {
  using State = Parts<T, kCount>;

  // Negative zero is the one float that changes nothing when it is added.
  TY_HOST_DEVICE static State Identity() {
    State zeros;
    for (T& part : zeros.of) part = static_cast<T>(-0.0);
    return zeros;
  }
  TY_HOST_DEVICE static State Merge(State a, State b) { return a + b; }
};

template <typename T>
struct Sum;

// Integer sums wrap around on overflow.
template <>
struct Sum<std::int64_t> : Additive<std::uint64_t, 1> {
  TY_HOST_DEVICE static State Of(std::int64_t term, std::int64_t /*index*/) {
    return {{static_cast<std::uint64_t>(term)}};
  }
  TY_HOST_DEVICE static std::int64_t Finish(State state, Finishing /*how*/, double /*count*/) {
    return static_cast<std::int64_t>(state.of[0]);
  }
};

template <>
struct Sum<float> : Additive<double, 1> {
  TY_HOST_DEVICE static State Of(float term, std::int64_t /*index*/) { return {{term}}; }
  TY_HOST_DEVICE static double Finish(State state, Finishing how, double /*count*/) {
    return state.of[0] / how.divisor;
  }
};

// Terms that could overflow the sum are added up separately, scaled by 2^-64.
template <>
struct Sum<double> : Additive<double, 2> {
  static constexpr double kLargestUsualTerm = 0x1p959;

  TY_HOST_DEVICE static State Of(double term, std::int64_t /*index*/) {
    const bool is_huge = std::fabs(term) > kLargestUsualTerm;
    return {{is_huge ? 0 : term, (is_huge ? term : 0) * 0x1p-64}};
  }
  TY_HOST_DEVICE static double Finish(State state, Finishing how, double /*count*/) {
    const auto [usual, huge] = state.of;
    const double total = huge == 0 ? usual : huge + (usual * 0x1p-64);
    return total / how.divisor * (huge == 0 ? 1 : 0x1p64);
  }
};

template <typename T>
struct Sum<Complex<T>> : Additive<double, 2 * Sum<T>::State::kParts> {
  using Half = typename Sum<T>::State;
  using State = Parts<double, 2 * Half::kParts>;

  TY_HOST_DEVICE static State Of(Complex<T> term, std::int64_t /*index*/) {
    State state;
    for (int i = 0; i < Half::kParts; ++i) {
      state.of[i] = Sum<T>::Of(term.real, 0).of[i];
      state.of[Half::kParts + i] = Sum<T>::Of(term.imag, 0).of[i];
    }
    return state;
  }
  TY_HOST_DEVICE static Complex<double> Finish(State state, Finishing how, double count) {
    Half real;
    Half imag;
    for (int i = 0; i < Half::kParts; ++i) {
      real.of[i] = state.of[i];
      imag.of[i] = state.of[Half::kParts + i];
    }
    return {Sum<T>::Finish(real, how, count), Sum<T>::Finish(imag, how, count)};
  }
};

// Squares of doubles, by Blue's method: small, middling and large terms each have a sum of their
// own, at a scale that suits them. With kCenters, a fourth part sums the terms themselves.
template <bool kCenters>
struct ScaledSquares : Additive<double, kCenters ? 4 : 3> {
  using State = Parts<double, kCenters ? 4 : 3>;

  TY_HOST_DEVICE static State Of(double term, std::int64_t /*index*/) {
    const bool is_small = std::fabs(term) < 0x1p-450;
    const bool is_large = std::fabs(term) > 0x1p450;
    const double scaled = term * (is_small ? 0x1p600 : is_large ? 0x1p-600 : 1);
    const double square = scaled * scaled;
    State state = {
        {is_small ? square : 0, is_small || is_large ? 0 : square, is_large ? square : 0}};
    if constexpr (kCenters) state.of[3] = term * 0x1p-32;
    return state;
  }

  TY_HOST_DEVICE static double Finish(State state, Finishing how, [[maybe_unused]] double count) {
    const bool has_large = state.of[2] != 0;
    const bool has_middling = state.of[1] != 0;
    const double unit = has_large ? 0x1p600 : has_middling ? 1 : 0x1p-600;
    const double lesser = has_large ? state.of[1] : has_middling ? state.of[0] : 0;
    double total = has_large ? state.of[2] : has_middling ? state.of[1] : state.of[0];
    total += lesser * 0x1p-600 * 0x1p-600;
    if constexpr (kCenters) {
      const double sum = state.of[3] * (has_large ? 0x1p-568 : has_middling ? 0x1p32 : 0x1p632);
      total -= sum * sum / count;
      total = total < 0 ? 0 : total;
    }
    total /= how.divisor;
    return (how.takes_root ? std::sqrt(total) : total * unit) * unit;
  }
};

using Spread = ScaledSquares<true>;

// Computes what Spread does, without scaling, for terms whose squares stay within range.
struct ModerateSpread : Additive<double, 2> {
  TY_HOST_DEVICE static State Of(double term, std::int64_t /*index*/) {
    return {{term * term, term}};
  }
  TY_HOST_DEVICE static double Finish(State state, Finishing how, double count) {
    const double total = state.of[0] - (state.of[1] * state.of[1] / count);
    const double mean = (total < 0 ? 0 : total) / how.divisor;
    return how.takes_root ? std::sqrt(mean) : mean;
  }
};

template <typename T>
struct Squares : ScaledSquares<false> {};

template <>
struct Squares<float> : Additive<double, 1> {
  TY_HOST_DEVICE static State Of(double term, std::int64_t /*index*/) { return {{term * term}}; }
  TY_HOST_DEVICE static double Finish(State state, Finishing how, double /*count*/) {
    const double mean = state.of[0] / how.divisor;
    return how.takes_root ? std::sqrt(mean) : mean;
  }
};

template <typename T>
struct Squares<Complex<T>> : Squares<T> {
  TY_HOST_DEVICE static auto Of(Complex<T> term, std::int64_t /*index*/) {
    return Squares<T>::Of(term.real, 0) + Squares<T>::Of(term.imag, 0);
  }
};

// A running product of floats is kept as a factor near 1 and a power of two, so it cannot overflow.
template <typename T>
struct Product {
  using State = Parts<double, 2>;

  TY_HOST_DEVICE static State Identity() { return {{1, 0}}; }
  TY_HOST_DEVICE static State Normalized(double factor, double exponent) {
    const double shift = ExponentOf(std::fabs(factor));
    return {{factor * PowerOfTwo(-shift), exponent + shift}};
  }
  TY_HOST_DEVICE static State Of(double term, std::int64_t /*index*/) {
    return std::is_same_v<T, float> ? State{{term, 0}} : Normalized(term, 0);
  }
  TY_HOST_DEVICE static State Merge(State a, State b) {
    return Normalized(a.of[0] * b.of[0], a.of[1] + b.of[1]);
  }
  TY_HOST_DEVICE static double Finish(State state, Finishing /*how*/, double /*count*/) {
    return TimesPowerOfTwo(state.of[0], state.of[1]);
  }
};

template <typename T>
struct Product<Complex<T>> {
  using State = Parts<double, 3>;

  TY_HOST_DEVICE static State Identity() { return {{1, 0, 0}}; }
  TY_HOST_DEVICE static State Normalized(Complex<double> factor, double exponent) {
    const double real = std::fabs(factor.real);
    const double imag = std::fabs(factor.imag);
    const double shift = ExponentOf(real > imag ? real : imag);
    return {{factor.real * PowerOfTwo(-shift), factor.imag * PowerOfTwo(-shift), exponent + shift}};
  }
  TY_HOST_DEVICE static State Of(Complex<T> term, std::int64_t /*index*/) {
    const State plain = {{term.real, term.imag, 0}};
    return std::is_same_v<T, float> ? plain : Normalized(Cast<Complex<double>>(term), 0);
  }
  TY_HOST_DEVICE static State Merge(State a, State b) {
    const Complex<double> x = {a.of[0], a.of[1]};
    const Complex<double> y = {b.of[0], b.of[1]};
    return Normalized(x * y, a.of[2] + b.of[2]);
  }
  TY_HOST_DEVICE static Complex<double> Finish(State state, Finishing /*how*/, double /*count*/) {
    return {TimesPowerOfTwo(state.of[0], state.of[2]), TimesPowerOfTwo(state.of[1], state.of[2])};
  }
};

template <>
struct Product<std::int64_t> : Sum<std::int64_t> {
  TY_HOST_DEVICE static State Identity() { return {{1}}; }
  TY_HOST_DEVICE static State Merge(State a, State b) { return {{a.of[0] * b.of[0]}}; }
};

template <typename T>
inline constexpr T kInfinity = std::numeric_limits<T>::infinity();

// The maximum or the minimum. It is NaN if any term is.
template <typename T, bool kIsMaximum>
struct Extreme {
  using State = Parts<T, 1>;

  TY_HOST_DEVICE static State Identity() {
    if constexpr (std::is_floating_point_v<T>) return {{kIsMaximum ? -kInfinity<T> : kInfinity<T>}};
    return {{kIsMaximum ? kLowest<T> : kLargest<T>}};
  }
  TY_HOST_DEVICE static State Of(T term, std::int64_t /*index*/) { return {{term}}; }
  TY_HOST_DEVICE static State Merge(State a, State b) {
    const T x = a.of[0];
    const T y = b.of[0];
    const T unless_y_is_nan = (kIsMaximum ? y > x : y < x) ? y : x;
    return {{y != y ? y : unless_y_is_nan}};  // NOLINT(misc-redundant-expression)
  }
  TY_HOST_DEVICE static T Finish(State state, Finishing /*how*/, double /*count*/) {
    return state.of[0];
  }
};

// The index of the maximum or the minimum. A State is a value and its index. NaN counts as the
// extreme, and of equal values the first is chosen.
template <typename T, bool kIsMaximum>
struct ArgExtreme {
  using Part = std::conditional_t<std::is_floating_point_v<T>, double,
                                  std::conditional_t<sizeof(T) == 8, T, std::int64_t>>;
  using State = Parts<Part, 2>;
  using OfValues = Extreme<T, kIsMaximum>;

  TY_HOST_DEVICE static State Identity() {
    return {
        {static_cast<Part>(OfValues::Identity().of[0]), static_cast<Part>(std::int64_t{1} << 62)}};
  }
  TY_HOST_DEVICE static State Of(T term, std::int64_t index) {
    return {{static_cast<Part>(term), static_cast<Part>(index)}};
  }
  TY_HOST_DEVICE static State Merge(State a, State b) {
    const Part x = a.of[0];
    const Part y = b.of[0];
    // NOLINTBEGIN(misc-redundant-expression): these find NaN.
    const bool x_wins = (kIsMaximum ? x > y : x < y) | ((x != x) & (y == y));
    const bool y_wins = (kIsMaximum ? y > x : y < x) | ((y != y) & (x == x));
    // NOLINTEND(misc-redundant-expression)
    const bool takes_y = y_wins | (!x_wins & (b.of[1] < a.of[1]));
    return {{takes_y ? y : x, takes_y ? b.of[1] : a.of[1]}};
  }
  TY_HOST_DEVICE static std::int64_t Finish(State state, Finishing /*how*/, double /*count*/) {
    return static_cast<std::int64_t>(state.of[1]);
  }
};

// Returns the reducer for terms of type T, or void if the reduction never takes such terms.
template <Reduction kReduction, typename T>
auto ReducerOf() {
  using enum Reduction;
  constexpr bool kIsFloat = std::is_floating_point_v<RealOf<T>>;
  constexpr bool kIsSummed = kIsFloat || std::is_same_v<T, std::int64_t>;
  constexpr bool kIsOrdered = std::is_arithmetic_v<T> && !std::is_same_v<T, std::uint16_t> &&
                              !std::is_same_v<T, std::uint32_t>;
  if constexpr (kReduction == kSum && kIsSummed) return Sum<T>{};
  if constexpr (kReduction == kProduct && kIsSummed) return Product<T>{};
  if constexpr ((kReduction == kMaximum || kReduction == kMinimum) && kIsOrdered)
    return Extreme<T, kReduction == kMaximum>{};
  if constexpr ((kReduction == kArgMax || kReduction == kArgMin) && kIsOrdered)
    return ArgExtreme<T, kReduction == kArgMax>{};
  if constexpr (kReduction == kSquares && kIsFloat) return Squares<T>{};
  if constexpr (kReduction == kSpread && std::is_same_v<T, double>) return Spread{};
  if constexpr (kReduction == kModerateSpread && std::is_same_v<T, double>) return ModerateSpread{};
}

template <Reduction... kReductions, typename T, typename Visitor>
void VisitOneOf(Reduction reduction, T term, Visitor& visit) {
  const auto visit_if_chosen = [&]<Reduction kReduction>() {
    using R = decltype(ReducerOf<kReduction, T>());
    if constexpr (!std::is_same_v<R, void>) {
      if (reduction == kReduction) visit(R{}, term);
    }
  };
  (visit_if_chosen.template operator()<kReductions>(), ...);
}

// Whether the devices reduce segments with this reducer and this type of term.
template <typename R, typename T>
inline constexpr bool kIsSegmented =
    std::is_same_v<R, Sum<T>> || std::is_same_v<R, Product<T>> ||
    std::is_same_v<R, Extreme<T, true>> || std::is_same_v<R, Extreme<T, false>>;

// Whether the devices take running totals with this reducer and this type of term.
template <typename R, typename T>
inline constexpr bool kIsScanned = kIsSegmented<R, T> && sizeof(T) >= 4;

template <typename R>
using ResultOf = decltype(R::Finish(R::Identity(), Finishing(), 0));

}  // namespace tensoryard::reducer

namespace tensoryard {

// The dtype that a reduction takes its terms in, which holds every value of `dtype`. Only sums and
// products of uint64 wrap on the way.
constexpr DType TermDType(Reduction reduction, DType dtype) {
  if (reduction == Reduction::kSpread || reduction == Reduction::kModerateSpread)
    return DType::kFloat64;
  if (!IsIntegerOrBool(dtype)) return ComputeType(dtype);
  if (reduction == Reduction::kSquares) return DType::kFloat64;
  if (reduction == Reduction::kSum || reduction == Reduction::kProduct) return DType::kInt64;
  // Any nonzero byte is true, so the minimum and maximum can be taken over the raw bytes. argmin
  // and argmax cannot, since all true values must tie.
  if (dtype == DType::kBool)
    return reduction == Reduction::kMaximum || reduction == Reduction::kMinimum ? dtype
                                                                                : DType::kUint8;
  return dtype == DType::kUint16 ? DType::kInt32 : dtype == DType::kUint32 ? DType::kInt64 : dtype;
}

// Calls `visit(R{}, T{})` with the reducer and the type of its terms. `dtype` is a TermDType.
template <typename Visitor>
void VisitReducer(Reduction reduction, DType dtype, Visitor visit) {
  using enum Reduction;
  VisitDType(dtype == DType::kBool ? DType::kUint8 : dtype, [&]<typename T>(T term) {
    reducer::VisitOneOf<kSum, kProduct, kMaximum, kMinimum, kArgMax, kArgMin, kSquares, kSpread,
                        kModerateSpread>(reduction, term, visit);
  });
}

// The dtype whose elements have the type T.
template <typename T>
DType DTypeOf() {
  for (const DType dtype : kAllDTypes) {
    if (VisitDType(dtype, []<typename U>(U) { return std::is_same_v<T, U>; })) return dtype;
  }
  return DType::kBool;
}

}  // namespace tensoryard
