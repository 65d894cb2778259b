// The total of a dense row of terms. A row is dealt out to a fixed number of lanes, so its terms
// combine in the same order on every processor.

#if defined(TENSORYARD_CPU_ROW_TOTALS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORYARD_CPU_ROW_TOTALS_INL_H
#undef TENSORYARD_CPU_ROW_TOTALS_INL_H
#else
#define TENSORYARD_CPU_ROW_TOTALS_INL_H
#endif

#include <algorithm>
#include <array>
#include <limits>

#include "engine/backend/reducers.h"
#include "engine/cpu/careless_reducers.h"
#include "engine/cpu/prefetch.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// A double holds the product of six floats, so only every fourth term needs rescaling.
template <typename R>
constexpr bool kRescalesSeldom = std::is_base_of_v<reducer::Product<float>, R>;

// The States of a reducer, with an array for each part. The compiler vectorizes loops over them.
template <typename R, std::int64_t kCount>
struct Lanes {
  using State = typename R::State;

  HWY_INLINE State Get(std::int64_t lane) const {
    State state;
    for (int p = 0; p < State::kParts; ++p) state.of[p] = parts[p][lane];
    return state;
  }
  HWY_INLINE void Set(std::int64_t lane, State state) {
    for (int p = 0; p < State::kParts; ++p) parts[p][lane] = state.of[p];
  }

  // Merges halves until `kLeft` lanes remain.
  template <std::int64_t kLeft, std::int64_t kWidth = kCount>
  HWY_INLINE void Fold() {
    if constexpr (kWidth > kLeft) {
      HWY_UNROLL(1)
      for (std::int64_t k = 0; k < kWidth / 2; ++k) Set(k, R::Merge(Get(k), Get(k + (kWidth / 2))));
      Fold<kLeft, kWidth / 2>();
    }
  }

  typename State::Part parts[State::kParts][kCount];
};

// As many lanes as stay in registers with AVX2.
template <typename R>
constexpr std::int64_t kWidthOf = sizeof(typename R::State) <= 2 ? 64
                                  : R::State::kParts == 1        ? 32
                                  : R::State::kParts == 2        ? 16
                                                                 : 8;

// The total of one row so far. The row is dealt out to the lanes a line at a time.
template <typename R>
class RowTotal {
 public:
  static constexpr std::int64_t kWidth = kWidthOf<R>;

  // The `odd` terms come first. They are read as part of a line, whose rest counts for nothing.
  template <typename T>
  HWY_INLINE void Start(const T* line, std::int64_t odd) {
    HWY_UNROLL(1)
    for (int k = 0; k < kWidth; ++k) {
      const auto term = R::Of(line[k], 0);
      for (int p = 0; p < R::State::kParts; ++p)
        lanes_.parts[p][k] = k < static_cast<int>(odd) ? term.of[p] : R::Identity().of[p];
    }
  }

  // Adds whole lines, and tells `prefetch` of each. Only a row's last call may add a number of them
  // that is not a multiple of four.
  template <typename T, typename Prefetcher>
  HWY_INLINE void Add(const T* HWY_RESTRICT line, std::int64_t count, Prefetcher prefetch) {
    if constexpr (kRescalesSeldom<R>) {
      for (; count >= 4 * kWidth; count -= 4 * kWidth, line += 4 * kWidth) {
        prefetch(line, 4 * kWidth);
#if HWY_COMPILER_GCC_ACTUAL
#pragma GCC ivdep
#endif
        for (std::int64_t k = 0; k < kWidth; ++k) {
          const double two = static_cast<double>(line[k]) * line[k + kWidth];
          lanes_.Set(k, R::Merge(lanes_.Get(k),
                                 R::Of(two * line[k + (2 * kWidth)] * line[k + (3 * kWidth)], 0)));
        }
      }
    }
    for (; count > 0; count -= kWidth, line += kWidth) {
      prefetch(line, kWidth);
#if HWY_COMPILER_GCC_ACTUAL
#pragma GCC ivdep
#endif
      for (std::int64_t k = 0; k < kWidth; ++k)
        lanes_.Set(k, R::Merge(lanes_.Get(k), R::Of(line[k], 0)));
    }
  }

  HWY_INLINE typename R::State Finish() {
    lanes_.template Fold<1>();
    return lanes_.Get(0);
  }

 private:
  Lanes<R, kWidth> lanes_;
};

// How a reducer with one part works on vectors of its States, where the compiler's own loops are
// slower. `Of` reads a vector's worth of terms, and `Taken` merges that many into `states`.
template <typename R>
struct InVectors {};

template <typename T, bool kSquares>
struct SumInVectors {
  using D = hn::ScalableTag<double>;
  using V = hn::Vec<D>;

  static HWY_INLINE V Load(const T* terms) {
    if constexpr (std::is_same_v<T, float>) {
      return hn::PromoteTo(D(), hn::LoadU(hn::Rebind<float, D>(), terms));
    } else {
      return hn::LoadU(D(), terms);
    }
  }
  static HWY_INLINE V Of(const T* terms) {
    return kSquares ? hn::Mul(Load(terms), Load(terms)) : Load(terms);
  }
  static HWY_INLINE V Taken(V states, const T* terms) {
    if constexpr (std::is_same_v<T, double>) return hn::Add(states, Of(terms));
    // These products are exact, so a multiply-add gives the same bits. It leaves the processor's
    // adders to the conversions.
    return hn::MulAdd(Load(terms), kSquares ? Load(terms) : hn::Set(D(), 1), states);
  }
  template <typename Some>
  static HWY_INLINE Some Merged(Some a, Some b) {
    return hn::Add(a, b);
  }
};

template <>
struct InVectors<reducer::Sum<float>> : SumInVectors<float, false> {};
template <>
struct InVectors<reducer::Squares<float>> : SumInVectors<float, true> {};
template <>
struct InVectors<Careless<reducer::Sum<double>>> : SumInVectors<double, false> {};
template <>
struct InVectors<Careless<reducer::Squares<double>>> : SumInVectors<double, true> {};

// Merges the halves of a vector as Lanes::Fold would, until `kLeft` lanes remain.
template <typename Arithmetic, std::size_t kLeft, typename V>
HWY_INLINE auto FoldedVector(V states) {
  const hn::DFromV<V> d;
  if constexpr (hn::MaxLanes(d) == kLeft) {
    return states;
  } else {
    const hn::Half<hn::DFromV<V>> half;
    return FoldedVector<Arithmetic, kLeft>(
        Arithmetic::Merged(hn::LowerHalf(half, states), hn::UpperHalf(half, states)));
  }
}

template <typename Arithmetic, std::size_t kLeft, typename V, std::size_t kVectors>
HWY_INLINE auto FoldedVectors(V (&states)[kVectors]) {
  HWY_UNROLL(5)
  for (std::size_t half = kVectors / 2; half > 0; half /= 2) {
    HWY_UNROLL(16)
    for (std::size_t i = 0; i < half; ++i)
      states[i] = Arithmetic::Merged(states[i], states[i + half]);
  }
  return FoldedVector<Arithmetic, kLeft>(states[0]);
}

// A row's sum in vectors, which stay in registers from the start of a short row to its finish.
template <typename R>
  requires requires { typename InVectors<R>::D; }
class RowTotal<R> {
 public:
  static constexpr std::int64_t kWidth = kWidthOf<R>;

  template <typename T>
  HWY_INLINE void Start(const T* line, std::int64_t odd) {
    const auto identity = hn::Set(D(), R::Identity().of[0]);
    HWY_UNROLL(16)
    for (std::int64_t i = 0; i < kVectors; ++i) sums_[i] = InVectors<R>::Of(line + (i * kLanes));
    if (odd == kWidth) return;
    HWY_UNROLL(16)
    for (std::int64_t i = 0; i < kVectors; ++i) {
      const auto counts = hn::Lt(hn::Iota(D(), i * kLanes), hn::Set(D(), static_cast<double>(odd)));
      sums_[i] = hn::IfThenElse(counts, sums_[i], identity);
    }
  }

  template <typename T, typename Prefetcher>
  HWY_INLINE void Add(const T* HWY_RESTRICT line, std::int64_t count, Prefetcher prefetch) {
    for (; count > 0; count -= kWidth, line += kWidth) {
      prefetch(line, kWidth);
      HWY_UNROLL(16)
      for (std::int64_t i = 0; i < kVectors; ++i)
        sums_[i] = InVectors<R>::Taken(sums_[i], line + (i * kLanes));
    }
  }

  HWY_INLINE typename R::State Finish() { return {{hn::GetLane(Folded<1>())}}; }

  template <std::size_t kLeft>
  HWY_INLINE auto Folded() {
    return FoldedVectors<InVectors<R>, kLeft>(sums_);
  }

 private:
  using D = typename InVectors<R>::D;
  static constexpr std::int64_t kLanes = hn::MaxLanes(D());
  static constexpr std::int64_t kVectors = kWidth / kLanes;

  hn::Vec<D> sums_[kVectors];
};

// A row's extreme in vectors. The processor's maximum and minimum can lose a NaN, so a separate
// mask notes whether there was one.
template <typename T, bool kIsMaximum>
class RowTotal<reducer::Extreme<T, kIsMaximum>> {
 public:
  using R = reducer::Extreme<T, kIsMaximum>;
  static constexpr std::int64_t kWidth = kWidthOf<R>;

  // To take a term twice changes no extreme, so the whole first line counts.
  HWY_INLINE void Start(const T* line, std::int64_t /*odd*/) {
    nans_ = hn::MaskFalse(D());
    HWY_UNROLL(16)
    for (std::int64_t i = 0; i < kVectors; ++i) extremes_[i] = hn::LoadU(D(), line + (i * kLanes));
    NoteNans(line);
  }

  template <typename Prefetcher>
  HWY_INLINE void Add(const T* HWY_RESTRICT line, std::int64_t count, Prefetcher prefetch) {
    for (; count > 0; count -= kWidth, line += kWidth) {
      prefetch(line, kWidth);
      HWY_UNROLL(16)
      for (std::int64_t i = 0; i < kVectors; ++i)
        extremes_[i] = Merged(extremes_[i], hn::LoadU(D(), line + (i * kLanes)));
      NoteNans(line);
    }
  }

  HWY_INLINE typename R::State Finish() {
    if (std::is_floating_point_v<T> && !hn::AllFalse(D(), nans_))
      return {{std::numeric_limits<T>::quiet_NaN()}};
    return {{hn::GetLane(FoldedVectors<RowTotal, 1>(extremes_))}};
  }

  template <typename V>
  static HWY_INLINE V Merged(V a, V b) {
    // Of two zeros, x86 keeps `a`, as the reducer does. Arm's instruction would go by their signs.
    if constexpr (HWY_ARCH_X86) return kIsMaximum ? hn::Max(b, a) : hn::Min(b, a);
    return hn::IfThenElse(kIsMaximum ? hn::Gt(b, a) : hn::Lt(b, a), b, a);
  }

 private:
  using D = hn::ScalableTag<T>;
  static constexpr std::int64_t kLanes = hn::MaxLanes(D());
  static constexpr std::int64_t kVectors = kWidth / kLanes;

  HWY_INLINE void NoteNans([[maybe_unused]] const T* line) {
    if constexpr (std::is_floating_point_v<T>) {
      HWY_UNROLL(8)
      for (std::int64_t i = 0; i < kWidth; i += 2 * kLanes) {
        nans_ = hn::Or(
            nans_, hn::IsEitherNaN(hn::LoadU(D(), line + i), hn::LoadU(D(), line + i + kLanes)));
      }
    }
  }

  hn::Vec<D> extremes_[kVectors];
  hn::Mask<D> nans_;
};

// Deals out rows that each have at least a line of terms. Several take turns, a few cache lines
// at a time.
template <typename R, typename T, std::size_t kRows>
HWY_INLINE void DealOut(std::array<RowTotal<R>, kRows>& totals, std::array<const T*, kRows> rows,
                        std::int64_t length, const T* stream) {
  constexpr std::int64_t kWidth = RowTotal<R>::kWidth;
  const std::int64_t odd = ((length - 1) % kWidth) + 1;
  if constexpr (kRows == 1) {
    const auto prefetch = [&](const T* from, std::int64_t count) HWY_ATTR {
      if (stream != nullptr) PrefetchNextWindow(stream + (from - rows[0]), count * sizeof(T));
    };
    prefetch(rows[0], kWidth);
    totals[0].Start(rows[0], odd);
    totals[0].Add(rows[0] + odd, length - odd, prefetch);
  } else {
    constexpr std::int64_t kTurn = std::max<std::int64_t>(kWidth, 256 / sizeof(T));
    static_assert(!kRescalesSeldom<R> || kTurn % (4 * kWidth) == 0);
    const auto prefetch = [](const T* from, std::int64_t count)
                              HWY_ATTR { PrefetchAhead<kRows>(from, count); };
    HWY_UNROLL(1)
    for (std::size_t i = 0; i < kRows; ++i) {
      prefetch(rows[i], kWidth);
      totals[i].Start(rows[i], odd);
    }
    std::int64_t first = odd;
    for (; first + kTurn <= length; first += kTurn) {
      HWY_UNROLL(4)
      for (std::size_t i = 0; i < kRows; ++i) totals[i].Add(rows[i] + first, kTurn, prefetch);
    }
    HWY_UNROLL(1)
    for (std::size_t i = 0; kTurn > kWidth && i < kRows; ++i)
      totals[i].Add(rows[i] + first, length - first, prefetch);
  }
}

template <typename R, typename T, std::size_t kRows>
HWY_INLINE auto TotalsOfRows(std::array<const T*, kRows> rows, std::int64_t length,
                             const T* stream) {
  std::array<typename R::State, kRows> states;
  if (kRows == 1 && length < kWidthOf<R>) {
    states[0] = R::Identity();
    HWY_UNROLL(1)
    for (std::int64_t k = 0; k < length; ++k) states[0] = R::Merge(states[0], R::Of(rows[0][k], 0));
    return states;
  }
  constexpr bool kIsComplexSum = std::is_same_v<R, reducer::Sum<Complex<float>>>;
  if constexpr (kIsComplexSum || std::is_same_v<R, reducer::Squares<Complex<float>>>) {
    // The real parts fall to the even lanes, and the imaginary parts to the odd ones.
    using OfParts = std::conditional_t<kIsComplexSum, reducer::Sum<float>, reducer::Squares<float>>;
    std::array<const float*, kRows> parts;
    for (std::size_t i = 0; i < kRows; ++i) parts[i] = &rows[i]->real;
    std::array<RowTotal<OfParts>, kRows> totals;
    DealOut(totals, parts, 2 * length, reinterpret_cast<const float*>(stream));
    for (std::size_t i = 0; i < kRows; ++i) {
      const auto folded = totals[i].template Folded<R::State::kParts>();
      hn::StoreU(folded, hn::DFromV<decltype(folded)>(), states[i].of);
    }
  } else {
    std::array<RowTotal<R>, kRows> totals;
    DealOut(totals, rows, length, stream);
    HWY_UNROLL(1)
    for (std::size_t i = 0; i < kRows; ++i) states[i] = totals[i].Finish();
  }
  return states;
}

}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
