#pragma once

// The dtypes that the elementwise functions take and give. Every CUDA kernel includes this file,
// and would take three times as long to compile if it included Abseil.

#include <array>
#include <cstdint>
#include <span>

#include "engine/core/dtype.h"

namespace tensoryard {

// Names each elementwise function, and is its index in AllScalarFunctions. kConvert, which changes
// the dtype, is not among those.
enum class ScalarFunction : std::uint8_t {
#define TY_FUNCTION(Name, ...) k##Name,
#define TY_LIBRARY_FUNCTION(Name, ...) k##Name,
#include "engine/backend/scalar_functions.inc"
  kConvert = 255
};

enum ScalarTrait : std::uint16_t {
  kTakesBools = 1 << 0,
  // A function that takes reals and not integers takes them, and bools, as float64.
  kTakesIntegers = 1 << 1,
  kTakesReals = 1 << 2,
  kTakesComplex = 1 << 3,
  kTakesTruths = 1 << 4,  // It takes every dtype, and reads each value as a bool.
  kGivesBool = 1 << 5,
  kGivesReal = 1 << 6,      // A complex operand gives a real result.
  kKeepsIntegers = 1 << 7,  // An integer operand is the result, unchanged.
  kNegatesBools = 1 << 8,   // For bools it is logical_not.
  kRefusesNarrow = 1 << 9,  // It refuses floats of 16 bits or fewer.
  kCostly = 1 << 10,        // It takes many times as long as an addition.
};

struct ScalarInfo {
  const char* name;
  int arity;  // Of three operands, the first is a condition.
  unsigned traits;
  const char* summary;

  bool has(unsigned trait) const { return (traits & trait) != 0; }
};

std::span<const ScalarInfo> AllScalarFunctions();
inline const ScalarInfo& InfoOf(ScalarFunction function) {
  return AllScalarFunctions()[static_cast<int>(function)];
}

// Returns roughly how long one core takes to compute one element in this dtype.
int NanosecondsFor(ScalarFunction function, DType dtype);

// Narrow floats compute in float32, and bools as 0 and 1.
constexpr DType ComputeType(DType dtype) {
  if (dtype == DType::kBool) return DType::kUint8;
  return IsNarrowFloat(dtype) ? DType::kFloat32 : dtype;
}

}  // namespace tensoryard
