#include "engine/cpu/narrow_sums.h"

#include <algorithm>
#include <type_traits>

#include "engine/core/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/narrow_sums.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The sum of a State is its first part, of type Part. Terms are stored as T.
template <typename Part, typename T, bool kIsBool>
struct NarrowSums {
  // This holds the sum of a few terms.
  using Subtotal = std::conditional_t<sizeof(T) <= 2, std::int32_t, std::int64_t>;

  static HWY_INLINE T ValueOf(T term) { return kIsBool ? std::min<T>(term, 1) : term; }
  static Part* SumsIn(Totals& totals) { return reinterpret_cast<Part*>(totals.parts[0]); }

  static void Take(Totals& totals, std::int64_t lanes, const void* from, std::int64_t /*index*/,
                   std::int64_t /*turn*/, const void* /*next*/) {
    Part* HWY_RESTRICT sums = SumsIn(totals);
    const T* HWY_RESTRICT terms = static_cast<const T*>(from);
    for (std::int64_t k = 0; k < lanes; ++k)
      sums[k] += static_cast<Part>(Subtotal{ValueOf(terms[k])});
  }

  static void TakeTogether(Totals& totals, std::int64_t lanes, std::array<const void*, kWays> lines,
                           std::int64_t /*index*/, std::int64_t /*index_step*/,
                           std::int64_t ahead) {
    using Few = std::conditional_t<sizeof(T) == 1, std::int16_t, Subtotal>;
    constexpr std::int64_t kStep = 256 / sizeof(T);
    Part* sums = SumsIn(totals);
    for (std::int64_t first = 0; first < lanes; first += kStep) {
      for (const void* line : lines)
        PrefetchToL2(static_cast<const std::byte*>(line) + ahead + (first * sizeof(T)), 256);
      const std::int64_t end = std::min(lanes, first + kStep);
#if HWY_COMPILER_GCC_ACTUAL
#pragma GCC ivdep
#endif
      for (std::int64_t k = first; k < end; ++k) {
        Few few = 0;
        HWY_UNROLL(4)
        for (int way = 0; way < kWays; ++way)
          few = static_cast<Few>(few + ValueOf(static_cast<const T*>(lines[way])[k]));
        sums[k] += static_cast<Part>(few);
      }
    }
  }

  static HWY_INLINE std::int64_t SumOfRow(const T* terms, std::int64_t length, bool is_streamed) {
    // Terms of 16 bits are summed in 32. A row of them has at most four evaluated blocks.
    static_assert(4 * kEvaluatedBlock <= 1 << 15);
    const hn::ScalableTag<T> d;
    constexpr std::int64_t kLanes = hn::MaxLanes(d);
    const auto widened = [&](hn::Vec<decltype(d)> values) HWY_ATTR {
      if constexpr (kIsBool) values = hn::Min(values, hn::Set(d, 1));
      if constexpr (sizeof(T) == 1) {
        return hn::SumsOf8(values);
      } else {
        return hn::SumsOf2(values);
      }
    };
    auto sums = widened(hn::Zero(d));
    std::int64_t k = 0;
    for (; k + (2 * kLanes) <= length; k += 2 * kLanes) {
      if (is_streamed) PrefetchAhead(terms + k, 2 * kLanes);
      sums = hn::Add(sums, hn::Add(widened(hn::LoadU(d, terms + k)),
                                   widened(hn::LoadU(d, terms + k + kLanes))));
    }
    if (k + kLanes <= length) sums = hn::Add(sums, widened(hn::LoadU(d, terms + k)));
    if (const std::int64_t rest = length % kLanes; rest > 0) {
      // The last vector of the row overlaps those that have been added.
      const auto last = length > kLanes ? hn::IfThenZeroElse(hn::FirstN(d, kLanes - rest),
                                                             hn::LoadU(d, terms + length - kLanes))
                                        : hn::LoadN(d, terms, rest);
      sums = hn::Add(sums, widened(last));
    }
    return static_cast<std::int64_t>(hn::ReduceSum(hn::DFromV<decltype(sums)>(), sums));
  }

  static void TotalRows(Totals& totals, const RowRun& run, std::int64_t rows, std::int64_t length,
                        const void* stream) {
    const T* terms = static_cast<const T*>(run.terms);
    for (std::int64_t row = 0; row < rows; ++row) {
      SumsIn(totals)[run.lane + row] =
          static_cast<Part>(SumOfRow(terms + (row * length), length, stream == terms));
    }
    // A sum of doubles has a second part, for huge terms.
    if constexpr (std::is_same_v<Part, double>)
      std::fill_n(reinterpret_cast<Part*>(totals.parts[1]) + run.lane, rows, 0);
  }
};

void SetNarrowLoops(DType wide, DType narrow, ReduceLoops& loops) {
  const auto set = [&]<typename Sums>(Sums) HWY_ATTR {
    loops.take = Sums::Take;
    loops.take_together = Sums::TakeTogether;
    loops.total_rows = Sums::TotalRows;
    loops.total_rows_together = nullptr;
  };
  VisitDType(narrow, [&]<typename Given>(Given) HWY_ATTR {
    constexpr bool kIsBool = std::is_same_v<Given, BoolByte>;
    using T = std::conditional_t<kIsBool, std::uint8_t, Given>;
    if constexpr (std::is_integral_v<T> && sizeof(T) <= 4) {
      if (wide == DType::kInt64) return set(NarrowSums<std::uint64_t, T, kIsBool>());
      if constexpr (sizeof(T) <= 2) set(NarrowSums<double, T, kIsBool>());
    }
  });
}

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {

HWY_EXPORT(SetNarrowLoops);

std::optional<ExpressionArgs> UnwidenedTerms(const ReduceArgs& args) {
  const int count = args.terms.instruction_count;
  if (args.reduction != Reduction::kSum || count == 0) return std::nullopt;
  const Instruction& last = args.terms.instructions[count - 1];
  // Floats must hold every partial sum exactly, or the order of the terms would change the bits.
  const bool is_exact = last.result_dtype == DType::kInt64
                            ? ItemSize(last.dtype) <= 4
                            : IsRealFloat(last.result_dtype) && ItemSize(last.dtype) <= 2 &&
                                  args.length <= std::int64_t{1} << (53 - 16);
  const bool widens_the_rest = last.function == ScalarFunction::kConvert &&
                               IsIntegerOrBool(last.dtype) &&
                               last.operands[0] == (count == 1 ? 0 : kMaxInputs + count - 2);
  if (!is_exact || !widens_the_rest) return std::nullopt;
  ExpressionArgs terms = args.terms;
  --terms.instruction_count;
  return terms;
}

ReduceLoops NarrowSumLoops(DType wide, DType narrow) {
  ReduceLoops loops = ReduceLoopsFor(Reduction::kSum, wide);
  HWY_DYNAMIC_DISPATCH(SetNarrowLoops)(wide, narrow, loops);
  return loops;
}

}  // namespace tensoryard::cpu
#endif
