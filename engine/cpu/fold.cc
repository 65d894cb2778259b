#include "engine/cpu/fold.h"

#include <algorithm>
#include <cstring>

#include "engine/backend/scalar_functions.h"
#include "engine/cpu/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/fold.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

template <typename F, typename T>
struct Line {
  static constexpr std::int64_t kLanes = kFoldLineBytes / sizeof(T);

  // Of lines [first, end).
  static HWY_INLINE Line Total(const T* terms, std::int64_t first, std::int64_t end) {
    Line total;
    PrefetchAhead(terms + (first * kLanes), kLanes);
    for (std::int64_t k = 0; k < kLanes; ++k) total.lanes[k] = terms[(first * kLanes) + k];
    for (std::int64_t i = first + 1; i < end; ++i) {
      PrefetchAhead(terms + (i * kLanes), kLanes);
      total.Take(terms + (i * kLanes));
    }
    return total;
  }

  HWY_INLINE void Take(const T* more) {
    for (std::int64_t k = 0; k < kLanes; ++k) lanes[k] = F::Apply(lanes[k], more[k], T{});
  }

  T lanes[kLanes];
};

// In two levels, so that rounding errors grow as they do in a tree.
template <typename F, typename T>
void FoldLines(void* out, const void* from, std::int64_t lines) {
  constexpr std::int64_t kGroup = 16;
  const T* terms = static_cast<const T*>(from);
  auto total = Line<F, T>::Total(terms, 0, std::min(kGroup, lines));
  for (std::int64_t first = kGroup; first < lines; first += kGroup)
    total.Take(Line<F, T>::Total(terms, first, std::min(first + kGroup, lines)).lanes);
  std::memcpy(out, total.lanes, kFoldLineBytes);
}

Fold VectorFoldFor(ScalarFunction function, DType dtype) {
  Fold fold = nullptr;
  scalar::Reducers::Visit(function, [&]<typename F>(F) HWY_ATTR {
    VisitDType(dtype, [&]<typename T>(T) HWY_ATTR {
      if constexpr (scalar::kComputesIn<F, T> && !kIsComplex<T>) fold = FoldLines<F, T>;
    });
  });
  return fold;
}

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {
namespace {
HWY_EXPORT(VectorFoldFor);
}  // namespace

Fold FoldFor(ScalarFunction function, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(VectorFoldFor)(function, dtype);
}

}  // namespace tensoryard::cpu
#endif
