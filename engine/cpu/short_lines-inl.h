// Products with a matrix whose lines are very short and have no gaps between them, such as a list
// of points. A vector holds one element of each of several lines, so that no lane is idle.

#if defined(TENSORYARD_CPU_SHORT_LINES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORYARD_CPU_SHORT_LINES_INL_H
#undef TENSORYARD_CPU_SHORT_LINES_INL_H
#else
#define TENSORYARD_CPU_SHORT_LINES_INL_H
#endif

#include <algorithm>
#include <cstdint>

#include "engine/cpu/prefetch.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Each line has kLength elements, from 2 to 4.
template <typename T, int kLength>
class ShortLines {
 public:
  // out[i * kOutputs + j] = sum of a[i * kLength + k] * x[j * kLength + k]
  template <int kOutputs>
  static void Transform(std::int64_t lines, const T* a, const T* x, T* out) {
    Vector factors[kOutputs * kLength];
    for (int k = 0; k < kOutputs * kLength; ++k) factors[k] = hn::Set(Tag(), x[k]);
    const auto transform = [&](std::int64_t first, std::int64_t count,
                               const Vector* elements) HWY_ATTR {
      Vector sums[kOutputs];
      HWY_UNROLL(4)
      for (int j = 0; j < kOutputs; ++j) {
        sums[j] = hn::Zero(Tag());
        HWY_UNROLL(4)
        for (int k = 0; k < kLength; ++k)
          sums[j] = hn::MulAdd(elements[k], factors[(j * kLength) + k], sums[j]);
      }
      T padded[kLanes * kOutputs];
      Store<kOutputs>(sums, count == kLanes ? out + (first * kOutputs) : padded);
      if (count < kLanes) std::copy_n(padded, count * kOutputs, out + (first * kOutputs));
    };
    ForEachGroup(lines, a, transform);
  }

  static void Along(std::int64_t lines, const T* a, const T* x, T* out) {
    Transform<1>(lines, a, x, out);
  }

  // out[k] = sum of a[i * kLength + k] * x[i]
  static void Across(std::int64_t lines, const T* a, const T* x, T* out) {
    Vector sums[kLength];
    for (Vector& sum : sums) sum = hn::Zero(Tag());
    ForEachGroup(
        lines, a, [&](std::int64_t first, std::int64_t count, const Vector* elements) HWY_ATTR {
          const Vector factors =
              count == kLanes ? hn::LoadU(Tag(), x + first) : hn::LoadN(Tag(), x + first, count);
          HWY_UNROLL(4)
          for (int k = 0; k < kLength; ++k) sums[k] = hn::MulAdd(elements[k], factors, sums[k]);
        });
    HWY_UNROLL(4)
    for (int k = 0; k < kLength; ++k) out[k] = hn::ReduceSum(Tag(), sums[k]);
  }

 private:
  using Tag = hn::ScalableTag<T>;
  using Vector = hn::Vec<Tag>;
  static constexpr std::int64_t kLanes = hn::MaxLanes(Tag());

  // Calls `visit(first, count, elements)` for each vector's worth of lines. Element k of the lines
  // is in `elements[k]`, where the lanes beyond `count` are zero.
  template <typename Visitor>
  static HWY_INLINE void ForEachGroup(std::int64_t lines, const T* a, Visitor visit) {
    Vector elements[kLength];
    std::int64_t first = 0;
    for (; first + kLanes <= lines; first += kLanes) {
      PrefetchAhead(a + (first * kLength), kLanes * kLength);
      Load(a + (first * kLength), elements);
      visit(first, kLanes, elements);
    }
    if (first == lines) return;
    T padded[kLanes * kLength] = {};
    std::copy(a + (first * kLength), a + (lines * kLength), padded);
    Load(padded, elements);
    visit(first, lines - first, elements);
  }

  static HWY_INLINE void Load(const T* from, Vector* to) {
    if constexpr (kLength == 2) hn::LoadInterleaved2(Tag(), from, to[0], to[1]);
    if constexpr (kLength == 3) hn::LoadInterleaved3(Tag(), from, to[0], to[1], to[2]);
    if constexpr (kLength == 4) hn::LoadInterleaved4(Tag(), from, to[0], to[1], to[2], to[3]);
  }

  template <int kCount>
  static HWY_INLINE void Store(const Vector* from, T* to) {
    if constexpr (kCount == 1) hn::StoreU(from[0], Tag(), to);
    if constexpr (kCount == 2) hn::StoreInterleaved2(from[0], from[1], Tag(), to);
    if constexpr (kCount == 3) hn::StoreInterleaved3(from[0], from[1], from[2], Tag(), to);
    if constexpr (kCount == 4) hn::StoreInterleaved4(from[0], from[1], from[2], from[3], Tag(), to);
  }
};

}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
