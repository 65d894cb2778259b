// Tiny matrices with one in each lane of a vector, and the arithmetic that real and complex ones
// share.

#if defined(TENSORYARD_CPU_LANE_MATRICES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORYARD_CPU_LANE_MATRICES_INL_H
#undef TENSORYARD_CPU_LANE_MATRICES_INL_H
#else
#define TENSORYARD_CPU_LANE_MATRICES_INL_H
#endif

#include <algorithm>

#include "engine/cpu/lanes-inl.h"
#include "engine/cpu/tiny_matrices.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {

template <typename V>
HWY_INLINE V MinusProduct(V from, V a, V b) {
  return hn::NegMulAdd(a, b, from);
}
template <typename V>
HWY_INLINE Pair<V> MinusProduct(Pair<V> from, Pair<V> a, Pair<V> b) {
  return {hn::MulAdd(a.imag, b.imag, hn::NegMulAdd(a.real, b.real, from.real)),
          hn::NegMulAdd(a.imag, b.real, hn::NegMulAdd(a.real, b.imag, from.imag))};
}

template <typename V>
HWY_INLINE V SizeOf(V x) {
  return hn::Abs(x);
}
template <typename V>
HWY_INLINE V SizeOf(Pair<V> z) {
  return hn::Abs(z.real) + hn::Abs(z.imag);
}

template <typename V>
HWY_INLINE V QuotientOf(V a, V b) {
  return a / b;
}

template <typename M, typename V>
HWY_INLINE V Select(M mask, V yes, V no) {
  return hn::IfThenElse(mask, yes, no);
}

// The matrices of a stack that share the vectors.
struct Group {
  std::int64_t first;
  std::int64_t count;
};

template <typename Element>
struct LaneMatrices {
  using T = RealOf<Element>;
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  using Number = std::conditional_t<kIsComplex<Element>, Pair<V>, V>;
  static constexpr std::int64_t kParts = kIsComplex<Element> ? 2 : 1;
  static constexpr std::int64_t kLanes = hn::MaxLanes(D());

  static HWY_INLINE Number NumberOf(T value) {
    if constexpr (kIsComplex<Element>) {
      return {hn::Set(D(), value), hn::Zero(D())};
    } else {
      return hn::Set(D(), value);
    }
  }

  LaneMatrices(std::int64_t row_count, std::int64_t column_count, bool by_rows = false)
      : size(row_count * column_count),
        down(by_rows ? column_count : 1),
        across(by_rows ? 1 : row_count) {}
  LaneMatrices(const SquareStack& stack, Group group)
      : LaneMatrices(stack.n, stack.n, stack.by_rows) {
    Load(stack.data, size, group);
  }

  HWY_INLINE Number& operator()(std::int64_t row, std::int64_t column) {
    return elements[(row * down) + (column * across)];
  }
  void Load(const void* stack, std::int64_t stride, Group group) {
    const T* from = static_cast<const T*>(stack) + (group.first * stride * kParts);
    LoadLines<D, T>(D(), {from, stride * kParts, group.count, size * kParts},
                    reinterpret_cast<V*>(elements));
  }
  // An operand may be a part of a larger matrix, with gaps between its lines.
  void Load(const GemmOperand& operand, Group group) {
    const std::int64_t length = operand.transpose ? down : across;
    if (length == size || operand.leading == length)
      return Load(operand.data, operand.batch_stride, group);
    const T* from =
        static_cast<const T*>(operand.data) + (group.first * operand.batch_stride * kParts);
    for (std::int64_t at = 0; at < size; at += length, from += operand.leading * kParts) {
      LoadLines<D, T>(D(), {from, operand.batch_stride * kParts, group.count, length * kParts},
                      reinterpret_cast<V*>(elements + at));
    }
  }
  void Store(void* stack, Group group) {
    T* to = static_cast<T*>(stack) + (group.first * size * kParts);
    std::fill(elements + size, elements + RoundUp(size, kLanes), elements[0]);
    StoreLines<D, T>(D(), reinterpret_cast<V*>(elements),
                     {to, size * kParts, group.count, size * kParts});
  }

  const std::int64_t size;
  const std::int64_t down;
  const std::int64_t across;
  // Loading a line overwrites a few elements beyond it.
  Number elements[kTinyElements + kLanes];
};

}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
