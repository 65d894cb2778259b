#pragma once

// The order in which values are sorted: -0 equals 0, and NaN comes after everything else.

#include <cstdint>

#include "engine/core/element.h"

namespace tensoryard {

// Returns the dtype in which a real `dtype` is sorted: one of the six that have sort kernels, wide
// enough for all of its values.
constexpr DType OrderedDType(DType dtype) {
  if (IsNarrowFloat(dtype)) return DType::kFloat32;
  return ItemSize(dtype) < 4 ? DType::kInt32 : dtype;
}

template <typename Visitor>
decltype(auto) VisitOrdered(DType dtype, Visitor&& visit) {
  if (dtype == DType::kInt32) return visit(std::int32_t{});
  if (dtype == DType::kUint32) return visit(std::uint32_t{});
  if (dtype == DType::kInt64) return visit(std::int64_t{});
  return dtype == DType::kUint64 ? visit(std::uint64_t{}) : VisitRealFloat(dtype, visit);
}

// Maps a value to an unsigned integer of the same width that sorts in the same order.
template <typename T>
TY_HOST_DEVICE BitsOf<T> KeyOf(T value) {
  using Key = BitsOf<T>;
  constexpr Key kSign = Key{1} << ((8 * sizeof(T)) - 1);
  if constexpr (std::is_integral_v<T>) {
    return static_cast<Key>(value) ^ (std::is_signed_v<T> ? kSign : 0);
  } else {
    const Key bits = BitsAs<Key>(value + T{0});
    const bool is_nan = value != value;  // NOLINT(misc-redundant-expression)
    // A branch on the sign would be mispredicted for half of all values.
    const Key ones_if_negative = Key{0} - (bits >> ((8 * sizeof(T)) - 1));
    return is_nan ? ~Key{0} : bits ^ (ones_if_negative | kSign);
  }
}

}  // namespace tensoryard
