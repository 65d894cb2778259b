// Vectors of floats to and from float16 and bfloat16. Portable C++ has none of these.

#if defined(TENSORYARD_CPU_NARROW_FLOATS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORYARD_CPU_NARROW_FLOATS_INL_H
#undef TENSORYARD_CPU_NARROW_FLOATS_INL_H
#else
#define TENSORYARD_CPU_NARROW_FLOATS_INL_H
#endif

#include <cstdint>
#include <type_traits>

#include "engine/core/element.h"
#include "hwy/highway.h"

#if HWY_TARGET != HWY_EMU128
HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
inline constexpr std::int64_t kFloatLanes = hn::MaxLanes(Floats());

template <typename T>
HWY_INLINE hn::Vec<Floats> LoadWidened(const T* from) {
  using Lane = std::conditional_t<std::is_same_v<T, Float16>, hwy::float16_t, hwy::bfloat16_t>;
  const auto bits = hn::LoadU(hn::Rebind<std::uint16_t, Floats>(), &from->bits);
  return hn::PromoteTo(Floats(), hn::BitCast(hn::Rebind<Lane, Floats>(), bits));
}

// These round as Cast does, without saturating.

HWY_INLINE void StoreNarrowed(hn::Vec<Floats> values, Float16* to) {
  const hn::Rebind<std::uint16_t, Floats> bits;
  const auto halves = hn::DemoteTo(hn::Rebind<hwy::float16_t, Floats>(), values);
  hn::StoreU(hn::BitCast(bits, halves), bits, &to->bits);
}

HWY_INLINE void StoreNarrowed(hn::Vec<Floats> low, hn::Vec<Floats> high, Float16* to) {
  StoreNarrowed(low, to);
  StoreNarrowed(high, to + kFloatLanes);
}

HWY_INLINE void StoreNarrowed(hn::Vec<Floats> low, hn::Vec<Floats> high, BFloat16* to) {
  const hn::RebindToSigned<Floats> d;
  const hn::ScalableTag<std::int16_t> d16;
  const auto rounded = [&](hn::Vec<Floats> values) HWY_ATTR {
    const auto bits = hn::BitCast(d, values);
    const auto half = hn::Add(hn::And(hn::ShiftRight<16>(bits), hn::Set(d, 1)), hn::Set(d, 0x7fff));
    return hn::ShiftRight<16>(hn::IfThenElse(hn::RebindMask(d, hn::IsNaN(values)),
                                             hn::Or(bits, hn::Set(d, 0x7fffffff)),
                                             hn::Add(bits, half)));
  };
  hn::StoreU(hn::OrderedDemote2To(d16, rounded(low), rounded(high)), d16,
             reinterpret_cast<std::int16_t*>(to));
}

}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
