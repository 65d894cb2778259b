#include "engine/cpu/reduce_loops.h"
#include "engine/backend/scalar_math.h"

#include <algorithm>

#include "engine/backend/reducers.h"
#include "engine/cpu/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/reduce_loops.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

#include "engine/cpu/column_totals-inl.h"
#include "engine/cpu/row_totals-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

template <typename R>
constexpr bool kFindsIndex = requires { typename R::OfValues; };

template <typename R>
constexpr bool kScalesSquares = hwy::IsSameEither<R, reducer::Spread, reducer::Squares<double>>();

template <typename R, typename T>
constexpr bool kIsFloatExtreme =
    std::is_floating_point_v<T> &&
    hwy::IsSameEither<R, reducer::Extreme<T, true>, reducer::Extreme<T, false>>();

// Whether column_totals-inl.h takes terms quicker than the reducer's Merge does.
template <typename R, typename T>
constexpr bool kTakesColumnsQuickly =
    kScalesSquares<R> || kFindsIndex<R> || kIsFloatExtreme<R, T> ||
    std::is_same_v<R, reducer::Sum<double>>;

// Whether memory limits the reducer, and not arithmetic. Only these gain from reading several rows
// together.
template <typename R>
constexpr bool kMergesQuickly =
    R::State::kParts == 1 || kRescalesSeldom<R> ||
    hwy::IsSameEither<R, reducer::Sum<double>, reducer::Sum<Complex<float>>>();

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

  // Takes kStep terms of each line into the lanes from `first` on, if the reducer has a quicker way
  // than its Merge for them. Returns whether it did.
  template <std::int64_t kStep, std::size_t kLines>
  static HWY_INLINE bool TakeQuickly([[maybe_unused]] Stored& stored,
                                     [[maybe_unused]] std::int64_t first,
                                     [[maybe_unused]] const Lines<T, kLines>& lines) {
    if constexpr (kScalesSquares<R>) {
      return TakeMiddlingSquares<kStep>(stored, first, lines);
    } else if constexpr (kFindsIndex<R>) {
      TakeLaterExtremes<std::is_same_v<R, reducer::ArgExtreme<T, true>>, kStep>(stored, first,
                                                                                lines);
      return true;
    } else if constexpr (kIsFloatExtreme<R, T>) {
      TakeExtremes<std::is_same_v<R, reducer::Extreme<T, true>>, kStep>(stored, first, lines);
      return true;
    } else if constexpr (std::is_same_v<R, reducer::Sum<double>>) {
      return TakeModerateTerms<kStep>(stored, first, lines);
    } else {
      return false;
    }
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
      if (end == first + kStep && TakeQuickly<kStep>(stored, first, Lines<T, 1>{{terms}, index, 0}))
        continue;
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
    Lines<T, kWays> lines = {{}, index, index_step};
    for (int way = 0; way < kWays; ++way) lines.terms[way] = static_cast<const T*>(from[way]);
    const auto next = [&](int way) { return static_cast<const std::byte*>(from[way]) + ahead; };
    const auto take_in_turn = [&](std::int64_t first, std::int64_t end) HWY_ATTR {
      for (int way = 0; way < kWays && first < end; ++way)
        TakeFrom(totals, first, end, lines.terms[way], index + (way * index_step), way, next(way));
    };
    // These reducers are simple enough to keep a State in registers while it takes all the lines.
    constexpr bool kKeepsStates = kMergesQuickly<R> || std::is_same_v<R, reducer::ModerateSpread>;
    if constexpr (!kKeepsStates && !kTakesColumnsQuickly<R, T>) {
      take_in_turn(0, lanes);
    } else {
      constexpr std::int64_t kStep = std::max<std::int64_t>(kCacheLineBytes / sizeof(T), 16);
      const std::int64_t even = lanes / kStep * kStep;
      // Lines that follow one another are fetched in the order in which they lie.
      const bool are_adjacent = lines.terms[1] == lines.terms[0] + lanes;
      const std::int64_t pace = are_adjacent ? kWays * sizeof(T) : sizeof(T);
      const bool fetches_into_l1 = kReadingHabits.fetches_lines_into_l1;
      const std::byte* fetched[kWays];
      for (int way = 0; way < kWays; ++way)
        fetched[way] = are_adjacent ? next(0) + (way * kStep * sizeof(T)) : next(way);
      for (std::int64_t first = 0; first < even; first += kStep) {
        for (const std::byte* each : fetched) {
          if (fetches_into_l1) {
            Prefetch(each + (first * pace), kStep * sizeof(T));
          } else {
            PrefetchToL2(each + (first * pace), kStep * sizeof(T));
          }
        }
        if constexpr (!kTakesColumnsQuickly<R, T>) {
#if HWY_COMPILER_GCC_ACTUAL
#pragma GCC ivdep
#endif
          for (std::int64_t k = first; k < first + kStep; ++k) {
            typename R::State state = In(totals).Get(k);
            HWY_UNROLL(4)
            for (int way = 0; way < kWays; ++way) state = Taken(state, lines.terms[way][k], 0, way);
            In(totals).Set(k, state);
          }
        } else if (!TakeQuickly<kStep>(In(totals), first, lines)) {
          take_in_turn(first, first + kStep);
        }
      }
      take_in_turn(even, lanes);
    }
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
        for (const int way : kOrderOfWays) {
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
    const auto finish = [&](double divisor) HWY_ATTR __attribute__((always_inline)) {
      for (std::int64_t k = 0; k < lanes; ++k)
        out[k] = R::Finish(In(totals).Get(k), {divisor, how.takes_root}, count);
    };
    // For short rows, a needless division would take a good part of the time.
    if (std::is_floating_point_v<T> && how.divisor == 1) return finish(1);
    finish(how.divisor);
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
