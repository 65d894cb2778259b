#include "engine/cpu/reduce_loops.h"
#include "engine/backend/scalar_math.h"

#include <algorithm>

#include "engine/backend/reducers.h"
#include "engine/cpu/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/reduce_loops.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename R>
constexpr bool kFindsIndex = requires { typename R::OfValues; };

// A double holds the product of six floats, so only every fourth term needs rescaling.
template <typename R>
constexpr bool kRescalesSeldom = std::is_base_of_v<reducer::Product<float>, R>;

// Whether memory limits the reducer, and not arithmetic. Only these gain from taking several lines
// or rows together.
template <typename R>
constexpr bool kMergesQuickly =
    R::State::kParts == 1 || kRescalesSeldom<R> ||
    hwy::IsSameEither<R, reducer::Sum<double>, reducer::Sum<Complex<float>>>();

// The products of these reducers are exact, so a multiply-add gives the same bits. It leaves the
// processor's adders to the conversions, which the compiler's own loops do not.
template <typename R>
constexpr bool kMultipliesExactly =
    hwy::IsSameEither<R, reducer::Sum<float>, reducer::Squares<float>>();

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

// Adds the halves of a vector as Lanes::Fold would, until `kLeft` lanes remain.
template <std::size_t kLeft, typename V>
HWY_INLINE auto FoldedVector(V sums) {
  const hn::DFromV<V> d;
  if constexpr (hn::MaxLanes(d) == kLeft) {
    return sums;
  } else {
    const hn::Half<hn::DFromV<V>> half;
    return FoldedVector<kLeft>(hn::Add(hn::LowerHalf(half, sums), hn::UpperHalf(half, sums)));
  }
}

// The same in vectors, which stay in registers from the start of a short row to its finish.
template <typename R>
  requires kMultipliesExactly<R>
class RowTotal<R> {
 public:
  static constexpr std::int64_t kWidth = kWidthOf<R>;

  HWY_INLINE void Start(const float* line, std::int64_t odd) {
    const auto identity = hn::Set(D(), R::Identity().of[0]);
    HWY_UNROLL(16)
    for (std::int64_t i = 0; i < kVectors; ++i) {
      const auto term = Load(line, i);
      sums_[i] = std::is_same_v<R, reducer::Sum<float>> ? term : hn::Mul(term, term);
    }
    if (odd == kWidth) return;
    HWY_UNROLL(16)
    for (std::int64_t i = 0; i < kVectors; ++i) {
      const auto counts = hn::Lt(hn::Iota(D(), i * kLanes), hn::Set(D(), static_cast<double>(odd)));
      sums_[i] = hn::IfThenElse(counts, sums_[i], identity);
    }
  }

  template <typename Prefetcher>
  HWY_INLINE void Add(const float* HWY_RESTRICT line, std::int64_t count, Prefetcher prefetch) {
    for (; count > 0; count -= kWidth, line += kWidth) {
      prefetch(line, kWidth);
      HWY_UNROLL(16)
      for (std::int64_t i = 0; i < kVectors; ++i) {
        const auto term = Load(line, i);
        const auto factor = std::is_same_v<R, reducer::Sum<float>> ? hn::Set(D(), 1) : term;
        sums_[i] = hn::MulAdd(term, factor, sums_[i]);
      }
    }
  }

  HWY_INLINE typename R::State Finish() { return {{hn::GetLane(Folded<1>())}}; }

  template <std::size_t kLeft>
  HWY_INLINE auto Folded() {
    HWY_UNROLL(4)
    for (std::int64_t half = kVectors / 2; half > 0; half /= 2) {
      HWY_UNROLL(8)
      for (std::int64_t i = 0; i < half; ++i) sums_[i] = hn::Add(sums_[i], sums_[i + half]);
    }
    return FoldedVector<kLeft>(sums_[0]);
  }

 private:
  using D = hn::ScalableTag<double>;
  static constexpr std::int64_t kLanes = hn::MaxLanes(D());
  static constexpr std::int64_t kVectors = kWidth / kLanes;

  static HWY_INLINE hn::Vec<D> Load(const float* line, std::int64_t vector) {
    return hn::PromoteTo(D(), hn::LoadU(hn::Rebind<float, D>(), line + (vector * kLanes)));
  }

  hn::Vec<D> sums_[kVectors];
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
    const auto take_turns = [&](std::int64_t first, std::int64_t count) HWY_ATTR
        __attribute__((always_inline)) {
          HWY_UNROLL(1)
          for (std::size_t i = 0; i < kRows; ++i) totals[i].Add(rows[i] + first, count, prefetch);
        };
    std::int64_t first = odd;
    for (; first + kTurn <= length; first += kTurn) take_turns(first, kTurn);
    if (kTurn > kWidth) take_turns(first, length - first);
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

// Some reducers spend most of their time on keeping extreme terms in range. Each of these
// is the same reducer without that care, and tells from a row's total whether it was needed.
template <typename R>
struct Careless {};

template <>
struct Careless<reducer::Sum<double>> : reducer::Additive<double, 1> {
  static HWY_INLINE State Of(double term, std::int64_t /*index*/) { return {{term}}; }
  static HWY_INLINE bool Holds(State total) { return std::fabs(total.of[0]) <= 0x1p959; }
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

// The reducer that makes the first pass over a row. Two plain passes in L1 find an index in less
// time than one that carries the indices along.
template <typename R>
auto FirstPassOf() {
  if constexpr (kFindsIndex<R>) {
    return typename R::OfValues();
  } else if constexpr (requires { typename Careless<R>::State; }) {
    return Careless<R>();
  } else {
    return R();
  }
}

// `wanted` is among the terms.
template <typename T>
HWY_INLINE std::int64_t FirstIndexOf(T wanted, const T* terms, std::int64_t length) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t kLanes = hn::MaxLanes(d);
  std::int64_t i = 0;
  for (; !scalar::IsNan(wanted) && i + kLanes <= length; i += kLanes) {
    const auto equal = hn::Eq(hn::LoadU(d, terms + i), hn::Set(d, wanted));
    if (!hn::AllFalse(d, equal)) return i + hn::FindKnownFirstTrue(d, equal);
  }
  while (terms[i] != wanted && !scalar::IsNan(terms[i])) ++i;
  return i;
}

template <typename R, typename T>
struct LoopsOf {
  using Part = typename R::State::Part;
  using Stored = Lanes<R, sizeof(Totals) / Totals::kMostParts / sizeof(Part)>;
  static_assert(sizeof(Stored) <= sizeof(Totals));

  static Stored& In(Totals& totals) { return reinterpret_cast<Stored&>(totals); }
  static const Stored& In(const Totals& totals) { return reinterpret_cast<const Stored&>(totals); }

  static void Clear(Totals& totals, std::int64_t lanes) {
    for (int p = 0; p < R::State::kParts; ++p)
      std::fill_n(In(totals).parts[p], lanes, R::Identity().of[p]);
  }

  static HWY_INLINE typename R::State Taken(typename R::State state, T term, std::int64_t index,
                                            [[maybe_unused]] std::int64_t turn) {
    if constexpr (kRescalesSeldom<R>) {
      if (turn % 4 != 3) return {{state.of[0] * term, state.of[1]}};
    }
    return R::Merge(state, R::Of(term, index));
  }

  // As Take, for the lanes from `first` on.
  static HWY_NOINLINE void TakeFrom(Totals& totals, std::int64_t first, std::int64_t lanes,
                                    const T* terms, std::int64_t index, std::int64_t turn,
                                    const void* next) {
    constexpr std::int64_t kStep = 256 / sizeof(T);
    Stored& stored = In(totals);
    for (; first < lanes; first += kStep) {
      Prefetch(static_cast<const T*>(next) + first, kStep * sizeof(T));
      const std::int64_t end = std::min(lanes, first + kStep);
#if HWY_COMPILER_GCC_ACTUAL
#pragma GCC ivdep
#endif
      for (std::int64_t k = first; k < end; ++k)
        stored.Set(k, Taken(stored.Get(k), terms[k], index, turn));
    }
  }

  static void Take(Totals& totals, std::int64_t lanes, const void* from, std::int64_t index,
                   std::int64_t turn, const void* next) {
    TakeFrom(totals, 0, lanes, static_cast<const T*>(from), index, turn, next);
  }

  static void TakeTogether(Totals& totals, std::int64_t lanes, std::array<const void*, kWays> from,
                           std::int64_t index, std::int64_t index_step, std::int64_t ahead) {
    const auto line = [&](int way) { return static_cast<const T*>(from[way]); };
    const auto next = [&](int way) { return static_cast<const std::byte*>(from[way]) + ahead; };
    constexpr std::int64_t kStep = std::max<std::int64_t>(kCacheLineBytes / sizeof(T), 16);
    const std::int64_t even = kMergesQuickly<R> ? lanes / kStep * kStep : 0;
    if constexpr (kMergesQuickly<R>) {
      // Lines that follow one another are fetched in the order in which they lie.
      const bool are_adjacent = line(1) == line(0) + lanes;
      const std::int64_t pace = are_adjacent ? kWays * sizeof(T) : sizeof(T);
      const std::byte* fetched[kWays];
      for (int way = 0; way < kWays; ++way)
        fetched[way] = are_adjacent ? next(0) + (way * kStep * sizeof(T)) : next(way);
      for (std::int64_t first = 0; first < even; first += kStep) {
        for (const std::byte* each : fetched)
          PrefetchToL2(each + (first * pace), kStep * sizeof(T));
#if HWY_COMPILER_GCC_ACTUAL
#pragma GCC ivdep
#endif
        for (std::int64_t k = first; k < first + kStep; ++k) {
          typename R::State state = In(totals).Get(k);
          HWY_UNROLL(4)
          for (int way = 0; way < kWays; ++way) state = Taken(state, line(way)[k], 0, way);
          In(totals).Set(k, state);
        }
      }
    }
    for (int way = 0; way < kWays && even < lanes; ++way)
      TakeFrom(totals, even, lanes, line(way), index + (way * index_step), way, next(way));
  }

  using FirstPass = decltype(FirstPassOf<R>());

  static HWY_NOINLINE typename R::State CarefulTotal(const T* terms, std::int64_t length) {
    return TotalsOfRows<R, T, 1>({terms}, length, nullptr)[0];
  }

  // Gives the State of a row from what the first pass found.
  static HWY_INLINE typename R::State Conclude(typename FirstPass::State found,
                                               [[maybe_unused]] const T* terms,
                                               [[maybe_unused]] std::int64_t length,
                                               [[maybe_unused]] std::int64_t index) {
    if constexpr (kFindsIndex<R>) {
      return R::Of(found.of[0], index + FirstIndexOf(found.of[0], terms, length));
    } else if constexpr (std::is_same_v<FirstPass, R>) {
      return found;
    } else {
      return FirstPass::Holds(found) ? FirstPass::Careful(found) : CarefulTotal(terms, length);
    }
  }

  static HWY_NOINLINE void TotalRows(Totals& totals, const RowRun& run, std::int64_t rows,
                                     std::int64_t length, const void* stream) {
    const T* terms = static_cast<const T*>(run.terms);
    for (std::int64_t row = 0; row < rows; ++row, terms += length) {
      const T* source =
          stream == nullptr ? nullptr : static_cast<const T*>(stream) + (row * length);
      const auto found = TotalsOfRows<FirstPass, T, 1>({terms}, length, source);
      In(totals).Set(run.lane + row, Conclude(found[0], terms, length, run.index));
    }
  }

  static void TotalRowsTogether(Totals& totals, const std::array<RowRun, kWays>& runs,
                                std::int64_t rows, std::int64_t length) {
    const auto row_of = [&](int way, std::int64_t row) {
      return static_cast<const T*>(runs[way].terms) + (row * length);
    };
    constexpr std::int64_t kShortRow = 512 / sizeof(T);
    static_assert(kWidthOf<FirstPass> <= kShortRow);
    if (length <= kShortRow) {
      // Short rows take their turns whole.
      const std::int64_t step = kShortRow / length;
      for (std::int64_t row = 0; row < rows; row += step) {
        HWY_UNROLL(1)
        for (int way = 0; way < kWays; ++way) {
          PrefetchAhead<kWays>(row_of(way, row), step * length);
          TotalRows(totals, {row_of(way, row), runs[way].lane + row, runs[way].index},
                    std::min(step, rows - row), length, nullptr);
        }
      }
      return;
    }
    for (std::int64_t row = 0; row < rows; ++row) {
      std::array<const T*, kWays> terms;
      for (int way = 0; way < kWays; ++way) terms[way] = row_of(way, row);
      const auto found = TotalsOfRows<FirstPass, T, kWays>(terms, length, nullptr);
      HWY_UNROLL(1)
      for (int way = 0; way < kWays; ++way) {
        In(totals).Set(runs[way].lane + row,
                       Conclude(found[way], terms[way], length, runs[way].index));
      }
    }
  }

  static void Merge(Totals& totals, std::int64_t lanes, const Totals& more, std::int64_t lane,
                    [[maybe_unused]] std::int64_t shift) {
#if HWY_COMPILER_GCC_ACTUAL
#pragma GCC ivdep
#endif
    for (std::int64_t k = 0; k < lanes; ++k) {
      typename R::State other = In(more).Get(lane + k);
      if constexpr (kFindsIndex<R>) other.of[1] += static_cast<Part>(shift);
      In(totals).Set(k, R::Merge(In(totals).Get(k), other));
    }
  }

  static void Finish(void* results, std::int64_t lanes, const Totals& totals,
                     const ReduceArgs& args) {
    const Finishing how = args.finishing;
    const auto count = static_cast<double>(args.length);
    auto* const HWY_RESTRICT out = static_cast<reducer::ResultOf<R>*>(results);
    for (std::int64_t k = 0; k < lanes; ++k) out[k] = R::Finish(In(totals).Get(k), how, count);
  }
};

ReduceLoops VectorReduceLoops(Reduction reduction, DType term_dtype) {
  ReduceLoops loops = {.result_dtype = term_dtype};
  VisitReducer(reduction, term_dtype, [&]<typename R, typename T>(R, T) HWY_ATTR {
    using Of = LoopsOf<R, T>;
    loops = {R::State::kParts,
             sizeof(typename Of::Part),
             DTypeOf<reducer::ResultOf<R>>(),
             Of::Clear,
             Of::Take,
             Of::TakeTogether,
             Of::TotalRows,
             nullptr,
             Of::Merge,
             Of::Finish};
    if constexpr (kMergesQuickly<typename Of::FirstPass>)
      loops.total_rows_together = Of::TotalRowsTogether;
  });
  return loops;
}

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {

HWY_EXPORT(VectorReduceLoops);

ReduceLoops ReduceLoopsFor(Reduction reduction, DType term_dtype) {
  return HWY_DYNAMIC_DISPATCH(VectorReduceLoops)(reduction, term_dtype);
}

}  // namespace tensoryard::cpu
#endif
