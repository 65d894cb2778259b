#pragma once

// The arithmetic of the elementwise kernels, shared by every device.

#include <type_traits>

#include "engine/backend/kernel_args.h"
#include "engine/core/element_cast.h"

namespace tensoryard {

struct AddFunction {
  template <typename T>
  TY_HOST_DEVICE static auto Apply(T a, T b) {
    return a + b;
  }
};

struct SubtractFunction {
  template <typename T>
  TY_HOST_DEVICE static auto Apply(T a, T b) {
    return a - b;
  }
};

struct MultiplyFunction {
  template <typename T>
  TY_HOST_DEVICE static auto Apply(T a, T b) {
    return a * b;
  }
};

template <typename Visitor>
decltype(auto) VisitBinaryFunction(BinaryFunction function, Visitor&& visit) {
  if (function == BinaryFunction::kMultiply) return visit(MultiplyFunction{});
  return function == BinaryFunction::kAdd ? visit(AddFunction{}) : visit(SubtractFunction{});
}

// Narrow floats compute in float32 and round once; integers wrap; bools count as 0 and 1.
template <typename Function, typename T>
TY_HOST_DEVICE T ApplyBinary(T a, T b) {
  if constexpr (kIsNarrowFloat<T>) {
    return Cast<T>(Function::Apply(a.ToFloat(), b.ToFloat()));
  } else if constexpr (std::is_same_v<T, BoolByte>) {
    return Cast<T>(Function::Apply(Cast<int>(a), Cast<int>(b)));
  } else if constexpr (std::is_integral_v<T>) {
    using Wrapping = std::make_unsigned_t<std::common_type_t<T, int>>;
    return static_cast<T>(Function::Apply(static_cast<Wrapping>(a), static_cast<Wrapping>(b)));
  } else {
    return Function::Apply(a, b);
  }
}

}  // namespace tensoryard
