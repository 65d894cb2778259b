// Moving complex numbers, and whole lines of numbers, into the lanes of vectors and back.

#if defined(TENSORYARD_CPU_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORYARD_CPU_LANES_INL_H
#undef TENSORYARD_CPU_LANES_INL_H
#else
#define TENSORYARD_CPU_LANES_INL_H
#endif

#include <algorithm>

#include "engine/core/element.h"
#include "engine/core/sizes.h"
#include "hwy/cache_control.h"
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

template <typename V>
HWY_INLINE Pair<V> Over(Pair<V> z, V divisor) {
  return {z.real / divisor, z.imag / divisor};
}

// ProductOf and QuotientOf round as the scalar functions do.
template <typename V>
HWY_INLINE Pair<V> ProductOf(Pair<V> a, Pair<V> b) {
  return {(a.real * b.real) - (a.imag * b.imag), (a.real * b.imag) + (a.imag * b.real)};
}

template <typename V>
HWY_INLINE Pair<V> QuotientOf(Pair<V> a, Pair<V> b) {
  const auto turns = hn::Abs(b.real) < hn::Abs(b.imag);
  const auto turned = [&](Pair<V> z) HWY_ATTR {
    return Pair<V>{hn::IfThenElse(turns, z.imag, z.real),
                   hn::IfThenElse(turns, hn::Neg(z.real), z.imag)};
  };
  const Pair<V> x = turned(a);
  const Pair<V> y = turned(b);
  const V ratio = y.imag / y.real;
  const auto is_real = b.imag == hn::Zero(hn::DFromV<V>());
  return Over(Pair<V>{hn::IfThenElse(is_real, x.real, x.real + (x.imag * ratio)),
                      hn::IfThenElse(is_real, x.imag, x.imag - (x.real * ratio))},
              y.real + (y.imag * ratio));
}

// Loads `count` complex numbers. The lanes past `count` are zero.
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

// Transposes a square of vectors, which has as many vectors as each has lanes.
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

// Dense lines that lie `stride` apart, at most one for each lane of a vector.
template <typename T>
struct LinesInLanes {
  // How many elements ahead to prefetch: along a long line, or in a later set of short ones.
  std::int64_t lookahead() const {
    constexpr std::int64_t kSize = sizeof(T);
    return stride * kSize >= 2048
               ? 512 / kSize
               : RoundUp(4096 / kSize, std::max<std::int64_t>(count * stride, 1));
  }

  T* data;
  std::int64_t stride;
  std::int64_t count;
  std::int64_t length;
};

// Sets `to[i]` to element i of every line. Spare lanes repeat the last line. `to` must have room
// for the length, rounded up to a multiple of the lane count.
template <typename D, typename T>
HWY_NOINLINE void LoadLines(D d, LinesInLanes<const T> lines, hn::Vec<D>* to) {
  constexpr std::int64_t kLanes = hn::MaxLanes(D());
  const std::int64_t ahead = lines.lookahead();
  for (std::int64_t first = 0; first < lines.length; first += kLanes) {
    const std::int64_t left = lines.length - first;
    hn::Vec<D> rows[kLanes];
    HWY_UNROLL(16)
    for (std::int64_t i = 0; i < kLanes; ++i) {
      const T* from = lines.data + (std::min(i, lines.count - 1) * lines.stride) + first;
      hwy::Prefetch(from + ahead);
      rows[i] = left >= kLanes ? hn::LoadU(d, from) : hn::LoadN(d, from, left);
    }
    TransposeSquare(d, rows);
    HWY_UNROLL(16)
    for (std::int64_t i = 0; i < kLanes; ++i) to[first + i] = rows[i];
  }
}

// The reverse of LoadLines. It reads `from` up to the next multiple of the lane count.
template <typename D, typename T>
HWY_NOINLINE void StoreLines(D d, const hn::Vec<D>* from, LinesInLanes<T> lines) {
  constexpr std::int64_t kLanes = hn::MaxLanes(D());
  const std::int64_t ahead = lines.lookahead();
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
      hwy::Prefetch(to + ahead);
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
