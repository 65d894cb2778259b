// Moving complex numbers, and whole lines of numbers, into the lanes of vectors and back.

#if defined(TENSORYARD_CPU_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORYARD_CPU_LANES_INL_H
#undef TENSORYARD_CPU_LANES_INL_H
#else
#define TENSORYARD_CPU_LANES_INL_H
#endif

#include <algorithm>

#include "engine/core/element.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// A complex number in each lane.
template <typename V>
struct Pair {
  V real;
  V imag;
};

template <typename V>
HWY_INLINE Pair<V> operator+(Pair<V> a, Pair<V> b) {
  return {a.real + b.real, a.imag + b.imag};
}

template <typename V>
HWY_INLINE Pair<V> operator-(Pair<V> a, Pair<V> b) {
  return {a.real - b.real, a.imag - b.imag};
}

template <typename V>
HWY_INLINE Pair<V> operator*(Pair<V> z, V factor) {
  return {z.real * factor, z.imag * factor};
}

template <typename M, typename V>
HWY_INLINE Pair<V> Select(M mask, Pair<V> yes, Pair<V> no) {
  return {hn::IfThenElse(mask, yes.real, no.real), hn::IfThenElse(mask, yes.imag, no.imag)};
}

// Lanes past `count` are zero.
template <typename D, typename T>
HWY_INLINE Pair<hn::Vec<D>> LoadPairs(D d, const Complex<T>* from, std::int64_t count) {
  constexpr std::int64_t kLanes = hn::MaxLanes(D());
  const T* parts = &from->real;
  const bool is_full = count == kLanes;
  const auto low = is_full ? hn::LoadU(d, parts) : hn::LoadN(d, parts, 2 * count);
  const auto high =
      is_full ? hn::LoadU(d, parts + kLanes)
              : hn::LoadN(d, parts + kLanes, std::max<std::int64_t>((2 * count) - kLanes, 0));
  return {hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low)};
}

template <typename D, typename T>
HWY_INLINE void StorePairs(D d, Pair<hn::Vec<D>> z, Complex<T>* to, std::int64_t count) {
  constexpr std::int64_t kLanes = hn::MaxLanes(D());
  const auto low = hn::InterleaveWholeLower(d, z.real, z.imag);
  const auto high = hn::InterleaveWholeUpper(d, z.real, z.imag);
  T* parts = &to->real;
  if (count == kLanes) {
    hn::StoreU(low, d, parts);
    hn::StoreU(high, d, parts + kLanes);
    return;
  }
  hn::StoreN(low, d, parts, 2 * count);
  hn::StoreN(high, d, parts + kLanes, std::max<std::int64_t>((2 * count) - kLanes, 0));
}

// Transposes as many vectors as each has lanes.
template <typename D>
HWY_INLINE void TransposeSquare(D d, hn::Vec<D>* rows) {
  constexpr int kLanes = hn::MaxLanes(D());
  HWY_UNROLL(4)
  for (int width = 1; width < kLanes; width *= 2) {
    hn::Vec<D> mixed[kLanes];
    HWY_UNROLL(8)
    for (std::int64_t i = 0; i < kLanes / 2; ++i) {
      mixed[2 * i] = hn::InterleaveWholeLower(d, rows[i], rows[i + (kLanes / 2)]);
      mixed[(2 * i) + 1] = hn::InterleaveWholeUpper(d, rows[i], rows[i + (kLanes / 2)]);
    }
    HWY_UNROLL(16)
    for (int i = 0; i < kLanes; ++i) rows[i] = mixed[i];
  }
}

// Up to a vector's worth of dense lines, `stride` apart.
template <typename T>
struct LinesInLanes {
  T* data;
  std::int64_t stride;
  std::int64_t count;
  std::int64_t length;
};

// Sets `to[i]` to element i of every line. Spare lanes repeat the last line. `to` has room for the
// length, rounded up to whole squares.
template <typename D, typename T>
HWY_NOINLINE void LoadLines(D d, LinesInLanes<const T> lines, hn::Vec<D>* to) {
  constexpr std::int64_t kLanes = hn::MaxLanes(D());
  for (std::int64_t first = 0; first < lines.length; first += kLanes) {
    const std::int64_t left = lines.length - first;
    hn::Vec<D> rows[kLanes];
    HWY_UNROLL(16)
    for (std::int64_t i = 0; i < kLanes; ++i) {
      const T* from = lines.data + (std::min(i, lines.count - 1) * lines.stride) + first;
      rows[i] = left >= kLanes ? hn::LoadU(d, from) : hn::LoadN(d, from, left);
    }
    TransposeSquare(d, rows);
    HWY_UNROLL(16)
    for (std::int64_t i = 0; i < kLanes; ++i) to[first + i] = rows[i];
  }
}

// The reverse of LoadLines. It reads `from` to the end of a square.
template <typename D, typename T>
HWY_NOINLINE void StoreLines(D d, const hn::Vec<D>* from, LinesInLanes<T> lines) {
  constexpr std::int64_t kLanes = hn::MaxLanes(D());
  for (std::int64_t first = 0; first < lines.length; first += kLanes) {
    const std::int64_t left = lines.length - first;
    hn::Vec<D> rows[kLanes];
    HWY_UNROLL(16)
    for (std::int64_t i = 0; i < kLanes; ++i) rows[i] = from[first + i];
    TransposeSquare(d, rows);
    HWY_UNROLL(16)
    for (std::int64_t i = 0; i < kLanes; ++i) {
      if (i >= lines.count) break;
      T* to = lines.data + (i * lines.stride) + first;
      if (left >= kLanes) {
        hn::StoreU(rows[i], d, to);
      } else {
        hn::StoreN(rows[i], d, to, left);
      }
    }
  }
}

}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
