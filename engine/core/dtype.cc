#include "engine/core/dtype.h"

#include <algorithm>
#include <utility>

namespace tensoryard {
namespace {

constexpr std::array<std::string_view, kAllDTypes.size()> kNames = {
    "bool",     "int8",    "int16",   "int32",         "int64",       "uint8",
    "uint16",   "uint32",  "uint64",  "float8_e4m3fn", "float8_e5m2", "float16",
    "bfloat16", "float32", "float64", "complex64",     "complex128",
};

DType PromoteIntegers(DType a, DType b) {
  if (IsSignedInteger(a) == IsSignedInteger(b)) return std::max(a, b);
  const DType with_sign = std::min(a, b);
  switch (std::max(a, b)) {
    case DType::kUint8: return std::max(with_sign, DType::kInt16);
    case DType::kUint16: return std::max(with_sign, DType::kInt32);
    case DType::kUint32: return DType::kInt64;
    default: return DType::kFloat64;
  }
}

// The smallest standard float that NumPy takes to hold an integer dtype.
DType FloatHolding(DType integer) {
  if (ItemSize(integer) == 1) return DType::kFloat16;
  return ItemSize(integer) == 2 ? DType::kFloat32 : DType::kFloat64;
}

}  // namespace

std::string_view Name(DType dtype) { return kNames[static_cast<int>(dtype) - 1]; }

std::optional<DType> DTypeFromName(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name);
  return DTypeFromNumber(static_cast<int>(found - kNames.begin()) + 1);
}

DType Promote(DType a, DType b) {
  if (b < a) std::swap(a, b);
  if (a == b || a == DType::kBool) return b;
  if (IsIntegerOrBool(b)) return PromoteIntegers(a, b);
  if (IsIntegerOrBool(a)) return Promote(FloatHolding(a), b);
  const bool is_double = std::max(ComponentType(a), ComponentType(b)) == DType::kFloat64;
  if (IsComplex(b)) return is_double ? DType::kComplex128 : DType::kComplex64;
  return is_double ? DType::kFloat64 : DType::kFloat32;
}

}  // namespace tensoryard
