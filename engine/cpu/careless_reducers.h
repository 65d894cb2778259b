#pragma once

#include <cmath>

#include "engine/backend/reducers.h"
#include "hwy/base.h"

namespace tensoryard::cpu {

// Some reducers spend most of their time on keeping extreme terms in range. Each of these
// is the same reducer without that care, and tells from a row's total whether it was needed.
template <typename R>
struct Careless {};

template <>
struct Careless<reducer::Sum<double>> : reducer::Additive<double, 1> {
  static HWY_INLINE State Of(double term, std::int64_t /*index*/) { return {{term}}; }
  static HWY_INLINE bool Holds(State total) {
    return std::fabs(total.of[0]) <= reducer::Sum<double>::kLargestUsualTerm;
  }
  static HWY_INLINE reducer::Sum<double>::State Careful(State total) { return {{total.of[0], 0}}; }
};

// The second part is the least magnitude that the product has had. While it stays normal, it rounds
// just as it would with rescaling.
template <>
struct Careless<reducer::Product<float>> : reducer::Product<float> {
  static HWY_INLINE State Identity() { return {{1, 1}}; }
  static HWY_INLINE State Of(double term, std::int64_t /*index*/) { return {{term, 1}}; }
  static HWY_INLINE State Merge(State a, State b) {
    const double product = a.of[0] * b.of[0];
    const double least = a.of[1] < b.of[1] ? a.of[1] : b.of[1];
    return {{product, least < std::fabs(product) ? least : std::fabs(product)}};
  }
  static HWY_INLINE bool Holds(State total) {
    return total.of[1] >= 0x1p-1000 && std::fabs(total.of[0]) <= 0x1p1000;
  }
  static HWY_INLINE State Careful(State total) { return Normalized(total.of[0], 0); }
};

// Squares that underflowed are far below the rounding of such a total.
HWY_INLINE bool IsMiddling(double squares) { return squares >= 0x1p-900 && squares <= 0x1p900; }

template <>
struct Careless<reducer::Squares<double>> : reducer::Squares<float> {
  static HWY_INLINE bool Holds(State total) { return IsMiddling(total.of[0]); }
  static HWY_INLINE reducer::Squares<double>::State Careful(State total) {
    return {{0, total.of[0], 0}};
  }
};

template <>
struct Careless<reducer::Squares<Complex<double>>> : Careless<reducer::Squares<double>> {
  static HWY_INLINE State Of(Complex<double> term, std::int64_t /*index*/) {
    return {{(term.real * term.real) + (term.imag * term.imag)}};
  }
};

template <>
struct Careless<reducer::Spread> : reducer::ModerateSpread {
  static HWY_INLINE bool Holds(State total) { return IsMiddling(total.of[0]); }
  static HWY_INLINE reducer::Spread::State Careful(State total) {
    return {{0, total.of[0], 0, total.of[1] * 0x1p-32}};
  }
};

}  // namespace tensoryard::cpu
