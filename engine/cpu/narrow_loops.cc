// Arithmetic on 16-bit floats that widens, computes and rounds in registers.

#include <algorithm>

#include "engine/backend/scalar_functions.h"
#include "engine/cpu/prefetch.h"
#include "engine/cpu/scalar_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/narrow_loops.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// After those two.
#include "engine/cpu/narrow_floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_EMU128

template <typename F, typename T>
HWY_INLINE hn::Vec<Floats> Compute(const T* a, const T* b) {
  const auto x = LoadWidened(a);
  const auto y = LoadWidened(b);
  if constexpr (std::is_same_v<F, scalar::Add>) return hn::Add(x, y);
  if constexpr (std::is_same_v<F, scalar::Subtract>) return hn::Sub(x, y);
  if constexpr (std::is_same_v<F, scalar::Multiply>) return hn::Mul(x, y);
  if constexpr (std::is_same_v<F, scalar::Divide>) return hn::Div(x, y);
  if constexpr (std::is_same_v<F, scalar::Square>) return hn::Mul(x, x);
  if constexpr (std::is_same_v<F, scalar::Sqrt>) return hn::Sqrt(x);
  if constexpr (std::is_same_v<F, scalar::Abs>) return hn::Abs(x);
  if constexpr (std::is_same_v<F, scalar::Negate>) return hn::Neg(x);
  if constexpr (std::is_same_v<F, scalar::Maximum>)
    return hn::IfThenElse(hn::Or(x > y, hn::IsNaN(x)), x, y);
  if constexpr (std::is_same_v<F, scalar::Minimum>)
    return hn::IfThenElse(hn::Or(x < y, hn::IsNaN(x)), x, y);
}

constexpr std::int64_t kHalvesInLine = kCacheLineBytes / 2;

template <typename F, typename T>
HWY_NOINLINE void WholeLines(T* out, const T* a, const T* b, std::int64_t count) {
  for (std::int64_t line = 0; line < count; line += kHalvesInLine) {
    PrefetchAhead<2>(a + line, kHalvesInLine);
    if (F::kInfo.arity > 1) PrefetchAhead<2>(b + line, kHalvesInLine);
    for (std::int64_t k = 0; k < kHalvesInLine; k += 2 * kFloatLanes) {
      const std::int64_t i = line + k;
      StoreNarrowed(Compute<F>(a + i, b + i), Compute<F>(a + i + kFloatLanes, b + i + kFloatLanes),
                    out + i);
    }
  }
}

template <typename F, typename T>
void NarrowLoop(void* out, const void* a, const void* b, const void* /*c*/, std::int64_t count) {
  T* const to = static_cast<T*>(out);
  const T* const x = static_cast<const T*>(a);
  const T* const y = static_cast<const T*>(b);
  const std::int64_t even = count / kHalvesInLine * kHalvesInLine;
  if (even == count) return WholeLines<F>(to, x, y, count);
  T last[kHalvesInLine] = {};
  if (even == 0) {
    T other[kHalvesInLine] = {};
    std::copy_n(x, count, last);
    std::copy_n(y, count, other);
    WholeLines<F>(last, last, other, kHalvesInLine);
    std::copy_n(last, count, to);
    return;
  }
  // The last line overlaps the others. It is computed first, since `out` may be an operand.
  const std::int64_t start = count - kHalvesInLine;
  WholeLines<F>(last, x + start, y + start, kHalvesInLine);
  WholeLines<F>(to, x, y, even);
  std::copy_n(last, kHalvesInLine, to + start);
}

#endif

ScalarLoop FindNarrowLoop([[maybe_unused]] ScalarFunction function, [[maybe_unused]] DType dtype) {
  ScalarLoop loop = nullptr;
#if HWY_TARGET != HWY_EMU128
  const auto offer = [&]<typename F>(F) HWY_ATTR {
    if (function != F::kId) return;
    if (dtype == DType::kFloat16) loop = NarrowLoop<F, Float16>;
    if (dtype == DType::kBFloat16) loop = NarrowLoop<F, BFloat16>;
  };
  offer(scalar::Add());
  offer(scalar::Subtract());
  offer(scalar::Multiply());
  offer(scalar::Divide());
  offer(scalar::Square());
  offer(scalar::Sqrt());
  offer(scalar::Abs());
  offer(scalar::Negate());
  offer(scalar::Maximum());
  offer(scalar::Minimum());
#endif
  return loop;
}

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {

HWY_EXPORT(FindNarrowLoop);

ScalarLoop NarrowLoopFor(ScalarFunction function, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(FindNarrowLoop)(function, dtype);
}

}  // namespace tensoryard::cpu
#endif
