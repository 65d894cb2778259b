// Logic on bools as they are stored, in which any byte but 0 is true.

#include "engine/cpu/prefetch.h"
#include "engine/cpu/scalar_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/bool_loops.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Bytes = hn::ScalableTag<std::uint8_t>;

template <ScalarFunction kLogic>
HWY_INLINE hn::Vec<Bytes> Applied(hn::Vec<Bytes> a, hn::Vec<Bytes> b) {
  const auto one = hn::Set(Bytes(), 1);
  if constexpr (kLogic == ScalarFunction::kLogicalAnd) return hn::Min(hn::Min(a, b), one);
  if constexpr (kLogic == ScalarFunction::kLogicalOr) return hn::Min(hn::Or(a, b), one);
  return hn::Xor(hn::Min(a, one), kLogic == ScalarFunction::kLogicalXor ? hn::Min(b, one) : one);
}

template <ScalarFunction kLogic>
void BoolLoop(void* out, const void* a, const void* b, const void* /*c*/, std::int64_t count) {
  const Bytes d;
  constexpr std::int64_t kLanes = hn::MaxLanes(d);
  const auto* x = static_cast<const std::uint8_t*>(a);
  const auto* y = static_cast<const std::uint8_t*>(b);
  auto* to = static_cast<std::uint8_t*>(out);
  if (count < kLanes)
    return hn::StoreN(Applied<kLogic>(hn::LoadN(d, x, count), hn::LoadN(d, y, count)), d, to,
                      count);
  const auto at = [&](std::int64_t i) HWY_ATTR {
    return Applied<kLogic>(hn::LoadU(d, x + i), hn::LoadU(d, y + i));
  };
  // The last vector overlaps the one before, and `out` may be an operand, so it is read first.
  const auto last = at(count - kLanes);
  HWY_UNROLL(2)
  for (std::int64_t i = 0; i + kLanes < count; i += kLanes) {
    PrefetchAhead<2>(x + i, kLanes);
    PrefetchAhead<2>(y + i, kLanes);
    hn::StoreU(at(i), d, to + i);
  }
  hn::StoreU(last, d, to + count - kLanes);
}

ScalarLoop VectorBoolLoopFor(ScalarFunction function) {
  using enum ScalarFunction;
  switch (function) {
    case kBitwiseAnd:
    case kLogicalAnd: return BoolLoop<kLogicalAnd>;
    case kBitwiseOr:
    case kLogicalOr: return BoolLoop<kLogicalOr>;
    case kBitwiseXor:
    case kLogicalXor: return BoolLoop<kLogicalXor>;
    case kLogicalNot: return BoolLoop<kLogicalNot>;
    default: return nullptr;
  }
}

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {

HWY_EXPORT(VectorBoolLoopFor);

ScalarLoop BoolLoopFor(ScalarFunction function) {
  return HWY_DYNAMIC_DISPATCH(VectorBoolLoopFor)(function);
}

}  // namespace tensoryard::cpu
#endif
