// Eigenproblems of tiny Hermitian matrices, by cyclic Jacobi rotations. Every lane takes the same
// steps, and a rotation that a lane does not need leaves it as it is.

#if defined(TENSORYARD_CPU_TINY_EIGEN_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORYARD_CPU_TINY_EIGEN_INL_H
#undef TENSORYARD_CPU_TINY_EIGEN_INL_H
#else
#define TENSORYARD_CPU_TINY_EIGEN_INL_H
#endif

#include <limits>
#include <utility>

#include "engine/cpu/lane_matrices-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {

template <typename Element>
class TinyEigen {
 public:
  // Stores nothing, and returns false, unless all of the group converge.
  static bool Solve(const EigenArgs& args, Group group) {
    TinyEigen problem(args, group);
    if (!problem.Diagonalize()) return false;
    problem.Sort();
    problem.values_.Store(args.values, group);
    if (args.vectors != nullptr) problem.vectors_.Store(args.vectors, group);
    return true;
  }

 private:
  using Matrices = LaneMatrices<Element>;
  using T = typename Matrices::T;
  using D = typename Matrices::D;
  using V = typename Matrices::V;
  using Number = typename Matrices::Number;

  // Turns a pair of columns. Its two steps are small corrections, so that the many small rotations
  // do not each add a rounding of the cosine.
  struct Rotation {
    HWY_INLINE void Turn(Number& first, Number& second) const {
      const Number x = first;
      const Number y = second;
      first = MinusProduct(x, Conjugated(sine), MinusProduct(y, Negated(half_tangent), x));
      second = MinusProduct(y, Negated(sine), MinusProduct(x, Conjugated(half_tangent), y));
    }

    Number sine;
    Number half_tangent;
  };

  static HWY_INLINE V Of(T value) { return hn::Set(D(), value); }
  static HWY_INLINE Number Negated(Number z) { return Matrices::NumberOf(0) - z; }
  static HWY_INLINE Pair<V> PartsOf(Number z) {
    if constexpr (kIsComplex<Element>) {
      return z;
    } else {
      return {z, Of(0)};
    }
  }
  static HWY_INLINE Number Conjugated(Number z) {
    if constexpr (kIsComplex<Element>) z.imag = hn::Neg(z.imag);
    return z;
  }

  TinyEigen(const EigenArgs& args, Group group)
      : n_(args.n), vector_length_(args.vectors != nullptr ? n_ : 0) {
    a_.Load(args.a, a_.size, group);
    V largest = Of(std::numeric_limits<T>::min());
    for (std::int64_t j = 0; j < n_; ++j) {
      largest = hn::Max(largest, hn::Abs(PartsOf(a_(j, j)).real));
      for (std::int64_t i = j + 1; i < n_; ++i) {
        const auto [real, imag] = PartsOf(a_(i, j));
        largest = hn::Max(largest, hn::Max(hn::Abs(real), hn::Abs(imag)));
      }
    }
    // The bits of the exponent alone make a power of two, by which dividing is exact.
    unit_ = hn::And(largest, Of(std::numeric_limits<T>::infinity()));
    const V shrink = Of(1) / unit_;
    for (std::int64_t j = 0; j < n_; ++j) {
      values_(j, 0) = PartsOf(a_(j, j)).real * shrink;
      for (std::int64_t i = j + 1; i < n_; ++i) a_(j, i) = Conjugated(a_(i, j) = a_(i, j) * shrink);
      for (std::int64_t i = 0; i < vector_length_; ++i)
        vectors_(i, j) = Matrices::NumberOf(i == j ? 1 : 0);
    }
  }

  bool Diagonalize() {
    constexpr int kMostSweeps = 60;
    for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
      bool has_turned = false;
      // Pairs with the same sum share no column, so the processor can overlap their long divisions.
      for (std::int64_t sum = 1; sum <= (2 * n_) - 3; ++sum) {
        for (std::int64_t p = std::max<std::int64_t>(sum - n_ + 1, 0); 2 * p < sum; ++p)
          has_turned |= Annihilate(p, sum - p);
      }
      if (!has_turned) return true;
    }
    return false;
  }

  // Makes element (p, q) zero where it is more than rounding. Returns whether it was so anywhere.
  HWY_INLINE bool Annihilate(std::int64_t p, std::int64_t q) {
    constexpr T kNoise = std::numeric_limits<T>::epsilon() * std::numeric_limits<T>::epsilon() / 4;
    const auto [real, imag] = PartsOf(a_(p, q));
    const V square = hn::MulAdd(real, real, imag * imag);
    V& first = values_(p, 0);
    V& second = values_(q, 0);
    const auto turns = square > Of(kNoise) * hn::Max(hn::Abs(first * second), Of(kNoise));
    if (hn::AllFalse(D(), turns)) return false;

    const V gap = (second - first) * Of(0.5);
    const V root = hn::CopySignToAbs(hn::Sqrt(hn::MulAdd(gap, gap, square)), gap);
    const V factor = hn::IfThenElseZero(turns, Of(1) / (gap + root));
    const V shift = square * factor;
    const V secant = hn::Sqrt(hn::MulAdd(shift, factor, Of(1)));
    const Rotation rotation = {a_(p, q) * (factor / secant),
                               a_(p, q) * (factor / (secant + Of(1)))};
    first = first - shift;
    second = second + shift;
    a_(q, p) = Conjugated(a_(p, q) = Select(turns, Matrices::NumberOf(0), a_(p, q)));
    for (std::int64_t k = 0; k < n_; ++k) {
      if (k == p || k == q) continue;
      rotation.Turn(a_(k, p), a_(k, q));
      a_(p, k) = Conjugated(a_(k, p));
      a_(q, k) = Conjugated(a_(k, q));
    }
    for (std::int64_t k = 0; k < vector_length_; ++k) rotation.Turn(vectors_(k, p), vectors_(k, q));
    return true;
  }

  // Puts the values in ascending order and at their own scale, and the vectors with them.
  void Sort() {
    const auto exchange = [](auto lanes, auto& one, auto& other) HWY_ATTR {
      other = Select(lanes, std::exchange(one, Select(lanes, other, one)), other);
    };
    for (std::int64_t p = 0; p < n_; ++p) {
      for (std::int64_t q = p + 1; q < n_; ++q) {
        const auto is_less = values_(q, 0) < values_(p, 0);
        exchange(is_less, values_(p, 0), values_(q, 0));
        for (std::int64_t k = 0; k < vector_length_; ++k)
          exchange(is_less, vectors_(k, p), vectors_(k, q));
      }
      // Adding zero keeps the sign of a zero from depending on the other lanes' rotations.
      values_(p, 0) = (values_(p, 0) + Of(0)) * unit_;
    }
  }

  const std::int64_t n_;
  const std::int64_t vector_length_;  // Zero if the vectors are not wanted.
  V unit_;
  // The diagonal of `a_` is kept in `values_`.
  Matrices a_{n_, n_};
  LaneMatrices<T> values_{n_, 1};
  Matrices vectors_{n_, n_};
};

}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
