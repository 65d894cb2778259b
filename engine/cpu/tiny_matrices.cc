#include "engine/cpu/tiny_matrices.h"

#include <algorithm>
#include <limits>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/tiny_matrices.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// After those two.
#include "engine/cpu/lane_matrices-inl.h"
#include "engine/cpu/tiny_eigen-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_EMU128

template <typename Element>
class LaneKernels {
 public:
  static constexpr TinyKernels Kernels() {
    TinyKernels kernels = {.multiply = InGroups<GemmArgs, Multiply>,
                           .solve = InGroups<SolveArgs, Solve>,
                           .pivots = InGroups<PivotArgs, Pivots>,
                           .hermitian_eigen = InGroups<EigenArgs, TinyEigen<Element>::Solve>};
    if constexpr (!kIsComplex<Element>) {
      kernels.cholesky = InGroups<CholeskyArgs, Cholesky>;
      kernels.qr = InGroups<QrArgs, Qr>;
    }
    return kernels;
  }

 private:
  using Matrices = LaneMatrices<Element>;
  using T = typename Matrices::T;
  using D = typename Matrices::D;
  using V = typename Matrices::V;
  using Number = typename Matrices::Number;
  static constexpr std::int64_t kLanes = Matrices::kLanes;

  // A kernel that fails stores nothing, so its matrices can be tried again one by one.
  template <typename Args, bool (*kKernel)(const Args&, Group)>
  static FirstFailure InGroups(const Args& args, std::int64_t first, std::int64_t count) {
    std::int64_t step = kLanes;
    for (std::int64_t i = first; i < first + count;) {
      if (kKernel(args, {i, std::min(step, first + count - i)})) {
        i += step;
      } else if (std::exchange(step, 1) == 1) {
        return i;
      }
    }
    return std::nullopt;
  }

  static HWY_INLINE V Of(T value) { return hn::Set(D(), value); }
  static HWY_INLINE Number NumberOf(T value) { return Matrices::NumberOf(value); }

  static bool Multiply(const GemmArgs& args, Group group) {
    Matrices a(args.m, args.k, args.a.transpose);
    Matrices b(args.k, args.n, args.b.transpose);
    Matrices c(args.m, args.n);
    a.Load(args.a, group);
    b.Load(args.b, group);
    for (std::int64_t j = 0; j < args.n; ++j) {
      // Two sums at a time overlap their latencies. The last row may be taken twice.
      for (std::int64_t i = 0; i < args.m; i += 2) {
        const std::int64_t next = std::min(i + 1, args.m - 1);
        Number one = NumberOf(0);
        Number other = one;
        for (std::int64_t k = 0; k < args.k; ++k) {
          one = MinusProduct(one, a(i, k), b(k, j));
          other = MinusProduct(other, a(next, k), b(k, j));
        }
        c(i, j) = NumberOf(0) - one;
        c(next, j) = NumberOf(0) - other;
      }
    }
    c.Store(args.c, group);
    return true;
  }

  // Exchanges two rows in some lanes, within these columns.
  template <typename M>
  static HWY_INLINE void SwapRows(M lanes, Matrices& a, std::int64_t one, std::int64_t other,
                                  std::int64_t first, std::int64_t end) {
    for (std::int64_t j = first; j < end; ++j) {
      const Number kept = a(one, j);
      a(one, j) = Select(lanes, a(other, j), kept);
      a(other, j) = Select(lanes, kept, a(other, j));
    }
  }

  static HWY_INLINE void SubtractRow(Number factor, Matrices& a, std::int64_t from, std::int64_t to,
                                     std::int64_t first, std::int64_t end) {
    for (std::int64_t j = first; j < end; ++j)
      a(to, j) = MinusProduct(a(to, j), factor, a(from, j));
  }

  // Gaussian elimination with partial pivoting, which `x` follows. Gives the permutation's sign.
  static V Eliminate(std::int64_t n, Matrices& a, std::int64_t columns, Matrices& x) {
    const D d;
    V sign = Of(1);
    for (std::int64_t k = 0; k < n; ++k) {
      V largest = SizeOf(a(k, k));
      V pivot_row = Of(0);
      for (std::int64_t i = k + 1; i < n; ++i) {
        const auto is_larger = SizeOf(a(i, k)) > largest;
        largest = hn::IfThenElse(is_larger, SizeOf(a(i, k)), largest);
        pivot_row = hn::IfThenElse(is_larger, Of(static_cast<T>(i)), pivot_row);
      }
      for (std::int64_t i = k + 1; i < n; ++i) {
        const auto is_pivot = pivot_row == Of(static_cast<T>(i));
        if (n > 4 && hn::AllFalse(d, is_pivot)) continue;
        SwapRows(is_pivot, a, k, i, k, n);
        SwapRows(is_pivot, x, k, i, 0, columns);
      }
      sign = hn::IfThenElse(pivot_row == Of(0), sign, hn::Neg(sign));
      const Number pivot = Select(largest == Of(0), NumberOf(1), a(k, k));
      for (std::int64_t i = k + 1; i < n; ++i) {
        const Number factor = QuotientOf(a(i, k), pivot);
        SubtractRow(factor, a, k, i, k + 1, n);
        SubtractRow(factor, x, k, i, 0, columns);
      }
    }
    return sign;
  }

  static bool Solve(const SolveArgs& args, Group group) {
    const std::int64_t n = args.a.n;
    Matrices a(args.a, group);
    Matrices x(n, args.columns);
    x.Load(args.x, x.size, group);
    if (args.form == SolveArgs::Form::kGeneral) Eliminate(n, a, args.columns, x);
    const bool goes_down = args.form == SolveArgs::Form::kLower;
    for (std::int64_t step = 0; step < n; ++step) {
      const std::int64_t k = goes_down ? step : n - 1 - step;
      if (!args.has_unit_diagonal) {
        if (!hn::AllFalse(D(), SizeOf(a(k, k)) == Of(0))) return false;
        for (std::int64_t j = 0; j < args.columns; ++j) x(k, j) = QuotientOf(x(k, j), a(k, k));
      }
      for (std::int64_t i = goes_down ? k + 1 : 0; i < (goes_down ? n : k); ++i)
        SubtractRow(a(i, k), x, k, i, 0, args.columns);
    }
    x.Store(args.x, group);
    return true;
  }

  static bool Pivots(const PivotArgs& args, Group group) {
    Matrices a(args.a, group);
    Matrices diagonal(args.a.n, 1);
    const V sign = Eliminate(args.a.n, a, 0, diagonal);
    for (std::int64_t k = 0; k < args.a.n; ++k) diagonal(k, 0) = k == 0 ? a(0, 0) * sign : a(k, k);
    diagonal.Store(args.out, group);
    return true;
  }

  static bool Cholesky(const CholeskyArgs& args, Group group) {
    const std::int64_t n = args.n;
    Matrices a(n, n);
    a.Load(args.a, a.size, group);
    for (std::int64_t k = 0; k < n; ++k) {
      if (!hn::AllTrue(D(), a(k, k) > Of(0))) return false;
      a(k, k) = hn::Sqrt(a(k, k));
      for (std::int64_t i = 0; i < k; ++i) a(i, k) = Of(0);
      for (std::int64_t i = k + 1; i < n; ++i) a(i, k) = a(i, k) / a(k, k);
      for (std::int64_t j = k + 1; j < n; ++j) {
        const V factor = a(j, k);
        for (std::int64_t i = j; i < n; ++i) a(i, j) = hn::NegMulAdd(factor, a(i, k), a(i, j));
      }
    }
    a.Store(args.a, group);
    return true;
  }

  // Turns column k, from the diagonal down, into LAPACK's form of a reflector. Gives its factor
  // tau.
  static V MakeReflector(std::int64_t m, std::int64_t k, Matrices& a) {
    V below = Of(0);
    for (std::int64_t i = k + 1; i < m; ++i) below = hn::Max(below, hn::Abs(a(i, k)));
    // Dividing by the largest element keeps the squares in range.
    const V size = hn::Max(hn::Max(below, hn::Abs(a(k, k))), Of(std::numeric_limits<T>::min()));
    const V shrink = Of(1) / size;
    V squares = Of(0);
    for (std::int64_t i = k; i < m; ++i)
      squares = hn::MulAdd(a(i, k) * shrink, a(i, k) * shrink, squares);
    const V alpha = a(k, k) * shrink;
    const V beta = hn::Neg(hn::CopySign(hn::Sqrt(squares), alpha));
    const auto reflects = below > Of(0);
    const V factor = hn::IfThenElseZero(reflects, Of(1) / (alpha - beta));
    for (std::int64_t i = k + 1; i < m; ++i) a(i, k) = a(i, k) * shrink * factor;
    a(k, k) = hn::IfThenElse(reflects, beta * size, a(k, k));
    return hn::IfThenElseZero(reflects, (beta - alpha) / beta);
  }

  // Applies the reflector in column k to the later columns.
  static void Reflect(std::int64_t m, std::int64_t n, std::int64_t k, V tau, Matrices& a) {
    for (std::int64_t j = k + 1; j < n; ++j) {
      V along = a(k, j);
      for (std::int64_t i = k + 1; i < m; ++i) along = hn::MulAdd(a(i, k), a(i, j), along);
      along = along * tau;
      a(k, j) = a(k, j) - along;
      for (std::int64_t i = k + 1; i < m; ++i) a(i, j) = hn::NegMulAdd(along, a(i, k), a(i, j));
    }
  }

  static bool Qr(const QrArgs& args, Group group) {
    const std::int64_t m = args.m;
    const std::int64_t n = args.n;
    Matrices a(m, n);
    Matrices r(n, n);
    Matrices taus(n, 1);
    a.Load(args.a, a.size, group);
    for (std::int64_t k = 0; k < n; ++k) {
      taus(k, 0) = MakeReflector(m, k, a);
      Reflect(m, n, k, taus(k, 0), a);
      for (std::int64_t i = 0; i < n; ++i) r(i, k) = i <= k ? a(i, k) : Of(0);
    }
    r.Store(args.r, group);
    for (std::int64_t k = n - 1; k >= 0; --k) {
      const V tau = taus(k, 0);
      Reflect(m, n, k, tau, a);
      for (std::int64_t i = 0; i < m; ++i)
        a(i, k) = i < k ? Of(0) : i == k ? Of(1) - tau : hn::NegMulAdd(tau, a(i, k), Of(0));
    }
    a.Store(args.a, group);
    return true;
  }
};

#endif

TinyKernels VectorTinyKernels([[maybe_unused]] DType dtype) {
#if HWY_TARGET != HWY_EMU128
  if (dtype == DType::kFloat32 || dtype == DType::kFloat64 || IsComplex(dtype))
    return VisitBlasType(dtype, []<typename T>(T) { return LaneKernels<T>::Kernels(); });
#endif
  return {};
}

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {

HWY_EXPORT(VectorTinyKernels);

TinyKernels TinyKernelsFor(DType dtype, std::int64_t batch, std::int64_t elements) {
  return batch >= 8 && elements <= kTinyElements ? HWY_DYNAMIC_DISPATCH(VectorTinyKernels)(dtype)
                                                 : TinyKernels();
}

}  // namespace tensoryard::cpu
#endif
