#include "engine/cpu/scan_loops.h"

#include <algorithm>

#include "engine/backend/reducers.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/scan_loops.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

#include "engine/cpu/row_totals-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

template <typename R, typename T>
void ScanColumns(Totals& totals, bool starts, std::int64_t rows, std::int64_t columns,
                 const void* from, void* to) {
  using States = Lanes<R, sizeof(Totals) / Totals::kMostParts / sizeof(typename R::State::Part)>;
  auto& states = reinterpret_cast<States&>(totals);
  for (int p = 0; starts && p < R::State::kParts; ++p)
    std::fill_n(states.parts[p], columns, R::Identity().of[p]);
  const T* terms = static_cast<const T*>(from);
  auto* results = static_cast<reducer::ResultOf<R>*>(to);
  for (; rows > 0; --rows, terms += columns, results += columns) {
    PrefetchAhead<2>(terms, std::min<std::int64_t>(columns, 256));
#if HWY_COMPILER_GCC_ACTUAL
#pragma GCC ivdep
#endif
    for (std::int64_t k = 0; k < columns; ++k) {
      const typename R::State state = R::Merge(states.Get(k), R::Of(terms[k], 0));
      states.Set(k, state);
      results[k] = R::Finish(state, {}, 0);
    }
  }
}

ScanLoop VectorScanLoop(Reduction reduction, DType term_dtype) {
  ScanLoop loop = nullptr;
  VisitReducer(reduction, term_dtype, [&]<typename R, typename T>(R, T) HWY_ATTR {
    if constexpr (reducer::kIsScanned<R, T>) loop = ScanColumns<R, T>;
  });
  return loop;
}

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {

HWY_EXPORT(VectorScanLoop);

ScanLoop ScanLoopFor(Reduction reduction, DType term_dtype) {
  return HWY_DYNAMIC_DISPATCH(VectorScanLoop)(reduction, term_dtype);
}

}  // namespace tensoryard::cpu
#endif
