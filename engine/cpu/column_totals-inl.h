// Quick ways to add lines of terms to the States of their columns. They lead to the results that
// the reducers' own Merge would.

#if defined(TENSORYARD_CPU_COLUMN_TOTALS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORYARD_CPU_COLUMN_TOTALS_INL_H
#undef TENSORYARD_CPU_COLUMN_TOTALS_INL_H
#else
#define TENSORYARD_CPU_COLUMN_TOTALS_INL_H
#endif

#include <array>
#include <cstdint>
#include <type_traits>

#include "engine/backend/reducers.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Each line has one term for every column. All the terms of a line have one index.
template <typename T, std::size_t kCount>
struct Lines {
  std::array<const T*, kCount> terms;
  std::int64_t first_index;
  std::int64_t index_step;
};

// Adds to the ScaledSquares of kColumns columns from `first` on, unless some term needs scaling.
// Returns whether it did.
template <std::int64_t kColumns, typename States, std::size_t kLines>
HWY_INLINE bool TakeMiddlingSquares(States& states, std::int64_t first,
                                    const Lines<double, kLines>& lines) {
  const hn::ScalableTag<double> d;
  constexpr std::int64_t kLanes = hn::MaxLanes(d);
  auto needs_scaling = hn::MaskFalse(d);
  for (std::int64_t k = first; k < first + kColumns; k += kLanes) {
    for (const double* line : lines.terms) {
      const auto size = hn::Abs(hn::LoadU(d, line + k));
      const auto is_small = hn::And(hn::Lt(size, hn::Set(d, 0x1p-450)), hn::Gt(size, hn::Zero(d)));
      needs_scaling = hn::Or(needs_scaling, hn::Or(is_small, hn::Gt(size, hn::Set(d, 0x1p450))));
    }
  }
  if (!hn::AllFalse(d, needs_scaling)) return false;
  const auto add = [&](double* sums, auto addend_of) HWY_ATTR {
    for (std::int64_t k = first; k < first + kColumns; k += kLanes) {
      auto sum = hn::LoadU(d, sums + k);
      for (const double* line : lines.terms) sum = hn::Add(sum, addend_of(hn::LoadU(d, line + k)));
      hn::StoreU(sum, d, sums + k);
    }
  };
  add(states.parts[1], [](auto term) HWY_ATTR { return hn::Mul(term, term); });
  if constexpr (States::State::kParts == 4)
    add(states.parts[3], [&](auto term) HWY_ATTR { return hn::Mul(term, hn::Set(d, 0x1p-32)); });
  return true;
}

// Adds to the Sums of kColumns columns from `first` on, unless some term is huge enough to be added
// apart. Returns whether it did.
template <std::int64_t kColumns, typename States, std::size_t kLines>
HWY_INLINE bool TakeModerateTerms(States& states, std::int64_t first,
                                  const Lines<double, kLines>& lines) {
  const hn::ScalableTag<double> d;
  constexpr std::int64_t kLanes = hn::MaxLanes(d);
  constexpr std::int64_t kVectors = kColumns / kLanes;
  hn::Vec<decltype(d)> sums[kVectors];
  auto is_huge = hn::MaskFalse(d);
  for (std::int64_t v = 0; v < kVectors; ++v) {
    sums[v] = hn::LoadU(d, states.parts[0] + first + (v * kLanes));
    HWY_UNROLL(4)
    for (const double* line : lines.terms) {
      const auto terms = hn::LoadU(d, line + first + (v * kLanes));
      is_huge = hn::Or(is_huge,
                       hn::Gt(hn::Abs(terms), hn::Set(d, reducer::Sum<double>::kLargestUsualTerm)));
      sums[v] = hn::Add(sums[v], terms);
    }
  }
  if (!hn::AllFalse(d, is_huge)) return false;
  for (std::int64_t v = 0; v < kVectors; ++v)
    hn::StoreU(sums[v], d, states.parts[0] + first + (v * kLanes));
  return true;
}

// Adds to the Extremes of kColumns columns of floats from `first` on.
template <bool kIsMaximum, std::int64_t kColumns, typename States, typename T, std::size_t kLines>
HWY_INLINE void TakeExtremes(States& states, std::int64_t first, const Lines<T, kLines>& lines) {
  const hn::ScalableTag<T> d;
  for (std::int64_t k = first; k < first + kColumns; k += hn::MaxLanes(d)) {
    auto extreme = hn::LoadU(d, states.parts[0] + k);
    HWY_UNROLL(4)
    for (const T* line : lines.terms) {
      const auto term = hn::LoadU(d, line + k);
      const auto wins = kIsMaximum ? hn::Gt(term, extreme) : hn::Lt(term, extreme);
      extreme = hn::IfThenElse(hn::IsNaN(term), term, hn::IfThenElse(wins, term, extreme));
    }
    hn::StoreU(extreme, d, states.parts[0] + k);
  }
}

// Adds to the ArgExtremes of kColumns columns from `first` on. A column's terms come in order, so a
// tie never wins, except against the identity, whose index lies beyond every term's.
template <bool kIsMaximum, std::int64_t kColumns, typename States, typename T, std::size_t kLines>
HWY_INLINE void TakeLaterExtremes(States& states, std::int64_t first,
                                  const Lines<T, kLines>& lines) {
  using Part = typename States::State::Part;
  const hn::ScalableTag<Part> d;
  const auto load = [&](const T* terms) HWY_ATTR {
    if constexpr (sizeof(T) == sizeof(Part)) {
      return hn::LoadU(d, terms);
    } else {
      return hn::PromoteTo(d, hn::LoadU(hn::Rebind<T, decltype(d)>(), terms));
    }
  };
  for (std::int64_t k = first; k < first + kColumns; k += hn::MaxLanes(d)) {
    auto extreme = hn::LoadU(d, states.parts[0] + k);
    auto place = hn::LoadU(d, states.parts[1] + k);
    HWY_UNROLL(4)
    for (std::int64_t i = 0; i < std::int64_t{kLines}; ++i) {
      const auto term = load(lines.terms[i] + k);
      const auto index = hn::Set(d, static_cast<Part>(lines.first_index + (i * lines.index_step)));
      auto wins = kIsMaximum ? hn::Gt(term, extreme) : hn::Lt(term, extreme);
      if constexpr (std::is_floating_point_v<T>)
        wins = hn::Or(wins, hn::AndNot(hn::IsNaN(extreme), hn::IsNaN(term)));
      if (i == 0) wins = hn::Or(wins, hn::Gt(place, index));
      extreme = hn::IfThenElse(wins, term, extreme);
      place = hn::IfThenElse(wins, index, place);
    }
    hn::StoreU(extreme, d, states.parts[0] + k);
    hn::StoreU(place, d, states.parts[1] + k);
  }
}

}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
