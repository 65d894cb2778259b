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
constexpr bool kRescalesSeldom = std::is_same_v<R, reducer::Product<float>>;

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

// Deals out the terms of a row, which has at least one for each lane.
template <typename R, typename T>
HWY_INLINE void TotalInLanes(Lanes<R, kWidthOf<R>>& lanes, const T* terms, std::int64_t length,
                             const T* stream) {
  constexpr std::int64_t kWidth = kWidthOf<R>;
  // The odd terms come first. They are read as part of a whole line, whose rest counts for nothing.
  const std::int64_t odd = ((length - 1) % kWidth) + 1;
  const auto prefetch = [&](const T* from, std::int64_t count) HWY_ATTR {
    if (stream != nullptr) PrefetchNextWindow(stream + (from - terms), count * sizeof(T));
  };
  prefetch(terms, kWidth);
  HWY_UNROLL(1)
  for (int k = 0; k < kWidth; ++k) {
    const auto term = R::Of(terms[k], 0);
    for (int p = 0; p < R::State::kParts; ++p)
      lanes.parts[p][k] = k < static_cast<int>(odd) ? term.of[p] : R::Identity().of[p];
  }
  const T* line = terms + odd;
  if constexpr (kRescalesSeldom<R>) {
    for (; line + (4 * kWidth) <= terms + length; line += 4 * kWidth) {
      prefetch(line, 4 * kWidth);
      for (std::int64_t k = 0; k < kWidth; ++k) {
        const double two = static_cast<double>(line[k]) * line[k + kWidth];
        lanes.Set(k, R::Merge(lanes.Get(k),
                              R::Of(two * line[k + (2 * kWidth)] * line[k + (3 * kWidth)], 0)));
      }
    }
  }
  if constexpr (std::is_same_v<T, float> &&
                hwy::IsSameEither<R, reducer::Sum<float>, reducer::Squares<float>>()) {
    // These products are exact, so a multiply-add gives the same bits. It leaves the processor's
    // adders to the conversions, which the compiler's own loop does not.
    const hn::ScalableTag<double> d;
    constexpr std::int64_t kLanes = hn::MaxLanes(d);
    hn::Vec<decltype(d)> sums[kWidth / kLanes];
    for (std::int64_t k = 0; k < kWidth; k += kLanes)
      sums[k / kLanes] = hn::LoadU(d, lanes.parts[0] + k);
    for (; line < terms + length; line += kWidth) {
      prefetch(line, kWidth);
      for (std::int64_t k = 0; k < kWidth; k += kLanes) {
        const auto term = hn::PromoteTo(d, hn::LoadU(hn::Rebind<float, decltype(d)>(), line + k));
        const auto factor = std::is_same_v<R, reducer::Sum<float>> ? hn::Set(d, 1) : term;
        sums[k / kLanes] = hn::MulAdd(term, factor, sums[k / kLanes]);
      }
    }
    for (std::int64_t k = 0; k < kWidth; k += kLanes)
      hn::StoreU(sums[k / kLanes], d, lanes.parts[0] + k);
  }
  for (; line < terms + length; line += kWidth) {
    prefetch(line, kWidth);
#if HWY_COMPILER_GCC_ACTUAL
#pragma GCC ivdep
#endif
    for (std::int64_t k = 0; k < kWidth; ++k)
      lanes.Set(k, R::Merge(lanes.Get(k), R::Of(line[k], 0)));
  }
}

template <typename R, typename T>
HWY_INLINE typename R::State TotalOfRow(const T* terms, std::int64_t length, const T* stream) {
  if (length < kWidthOf<R>) {
    auto total = R::Identity();
    HWY_UNROLL(1)
    for (std::int64_t k = 0; k < length; ++k) total = R::Merge(total, R::Of(terms[k], 0));
    return total;
  }
  if constexpr (std::is_same_v<R, reducer::Squares<Complex<float>>>) {
    return TotalOfRow<reducer::Squares<float>>(&terms->real, 2 * length,
                                               reinterpret_cast<const float*>(stream));
  } else if constexpr (std::is_same_v<R, reducer::Sum<Complex<float>>>) {
    // The real parts fall to the even lanes, and the imaginary parts to the odd ones.
    Lanes<reducer::Sum<float>, 2 * kWidthOf<R>> lanes;
    TotalInLanes(lanes, &terms->real, 2 * length, reinterpret_cast<const float*>(stream));
    lanes.template Fold<2>();
    return {{lanes.parts[0][0], lanes.parts[0][1]}};
  } else {
    Lanes<R, kWidthOf<R>> lanes;
    TotalInLanes(lanes, terms, length, stream);
    lanes.template Fold<1>();
    return lanes.Get(0);
  }
}

// The reducers of doubles spend most of their time on keeping extreme terms in range. Each of these
// is the same reducer without that care, and tells from a row's total whether it was needed.
template <typename R>
struct Careless {};

template <>
struct Careless<reducer::Sum<double>> : reducer::Additive<double, 1> {
  static HWY_INLINE State Of(double term, std::int64_t /*index*/) { return {{term}}; }
  static HWY_INLINE bool Holds(State total) { return std::fabs(total.of[0]) <= 0x1p959; }
  static HWY_INLINE reducer::Sum<double>::State Careful(State total) { return {{total.of[0], 0}}; }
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

template <typename R, typename T>
HWY_INLINE typename R::State QuickestTotalOfRow(const T* terms, std::int64_t length,
                                                const T* stream) {
  if constexpr (requires { typename Careless<R>::State; }) {
    const auto total = TotalOfRow<Careless<R>>(terms, length, stream);
    if (Careless<R>::Holds(total)) return Careless<R>::Careful(total);
    stream = nullptr;
  }
  return TotalOfRow<R>(terms, length, stream);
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

  static void Take(Totals& totals, std::int64_t lanes, const void* from, std::int64_t index,
                   [[maybe_unused]] std::int64_t turn, const void* next) {
    constexpr std::int64_t kStep = 256 / sizeof(T);
    Stored& stored = In(totals);
    const T* terms = static_cast<const T*>(from);
    for (std::int64_t first = 0; first < lanes; first += kStep) {
      Prefetch(static_cast<const T*>(next) + first, kStep * sizeof(T));
      const std::int64_t end = std::min(lanes, first + kStep);
      if constexpr (kRescalesSeldom<R>) {
        if (turn % 4 != 3) {
          for (std::int64_t k = first; k < end; ++k) stored.parts[0][k] *= terms[k];
          continue;
        }
      }
#if HWY_COMPILER_GCC_ACTUAL
#pragma GCC ivdep
#endif
      for (std::int64_t k = first; k < end; ++k)
        stored.Set(k, R::Merge(stored.Get(k), R::Of(terms[k], index)));
    }
  }

  static void TotalRows(Totals& totals, std::int64_t lane, std::int64_t rows, std::int64_t length,
                        const void* from, [[maybe_unused]] std::int64_t index, const void* stream) {
    const T* terms = static_cast<const T*>(from);
    for (std::int64_t row = 0; row < rows; ++row, terms += length) {
      const T* source =
          stream == nullptr ? nullptr : static_cast<const T*>(stream) + (row * length);
      if constexpr (kFindsIndex<R>) {
        // Two plain passes in L1 take less time than one that carries the indices along.
        const T best = TotalOfRow<typename R::OfValues>(terms, length, source).of[0];
        In(totals).Set(lane + row, R::Of(best, index + FirstIndexOf(best, terms, length)));
      } else {
        In(totals).Set(lane + row, QuickestTotalOfRow<R>(terms, length, source));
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
             Of::TotalRows,
             Of::Merge,
             Of::Finish};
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
