// Division of many integers by the same divisor, as a multiplication and shifts. The method is from
// Granlund and Montgomery, "Division by invariant integers using multiplication" (1994).

#include <algorithm>
#include <bit>

#include "engine/backend/scalar_functions.h"
#include "engine/cpu/prefetch.h"
#include "engine/cpu/scalar_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/one_divisor.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Divides unsigned integers by a fixed value, which must not be zero.
template <typename U>
class Divisor {
 public:
  explicit Divisor(U value) {
    const int bits = std::bit_width(static_cast<U>(value - 1));
    const __uint128_t excess = (__uint128_t{1} << bits) - value;
    multiplier_ = static_cast<U>(((excess << (8 * sizeof(U))) / value) + 1);
    first_shift_ = std::min(bits, 1);
    last_shift_ = bits - first_shift_;
  }

  template <typename V>
  HWY_INLINE V Divide(V x) const {
    const V high = hn::MulHigh(x, hn::Set(hn::DFromV<V>(), multiplier_));
    return hn::ShiftRightSame(high + hn::ShiftRightSame(x - high, first_shift_), last_shift_);
  }

 private:
  U multiplier_;
  int first_shift_;
  int last_shift_;
};

template <typename T, bool kGivesRemainder>
void DivisionLoop(void* out, const void* a, const void* b, const void* /*c*/, std::int64_t count) {
  const hn::ScalableTag<T> d;
  const hn::RebindToUnsigned<decltype(d)> as_unsigned;
  constexpr std::int64_t kLanes = hn::MaxLanes(d);
  const T* from = static_cast<const T*>(a);
  T* to = static_cast<T*>(out);
  const T by = *static_cast<const T*>(b);
  if (by == 0) return static_cast<void>(std::fill_n(to, count, 0));
  const Divisor<hwy::MakeUnsigned<T>> divisor(scalar::Magnitude(by));
  const auto divided = [&](hn::Vec<decltype(d)> x) HWY_ATTR {
    auto dividend = x;
    auto sign = hn::Zero(d);
    if constexpr (std::is_signed_v<T>) {
      // Both numbers are negated if the divisor is negative. If x is then below zero, the floor of
      // its quotient is ~(~x / divisor), which divides two numbers that are not.
      sign = by < 0 ? hn::VecFromMask(d, x > hn::Zero(d)) : hn::BroadcastSignBit(x);
      dividend = hn::Xor(by < 0 ? hn::Neg(x) : x, sign);
    }
    const auto quotient =
        hn::Xor(hn::BitCast(d, divisor.Divide(hn::BitCast(as_unsigned, dividend))), sign);
    return kGivesRemainder ? x - (quotient * hn::Set(d, by)) : quotient;
  };
  std::int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    PrefetchAhead(from + i, kLanes);
    hn::StoreU(divided(hn::LoadU(d, from + i)), d, to + i);
  }
  if (i < count) hn::StoreN(divided(hn::LoadN(d, from + i, count - i)), d, to + i, count - i);
}

ScalarLoop FindDivisionLoop([[maybe_unused]] bool gives_remainder, [[maybe_unused]] DType dtype) {
  ScalarLoop loop = nullptr;
#if HWY_TARGET != HWY_EMU128
  VisitDType(dtype, [&]<typename T>(T) HWY_ATTR {
    if constexpr (std::is_integral_v<T>)
      loop = gives_remainder ? DivisionLoop<T, true> : DivisionLoop<T, false>;
  });
#endif
  return loop;
}

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {

HWY_EXPORT(FindDivisionLoop);

ScalarLoop LoopWithOneDivisorFor(ScalarFunction function, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(FindDivisionLoop)(function == ScalarFunction::kModulo, dtype);
}

}  // namespace tensoryard::cpu
#endif
