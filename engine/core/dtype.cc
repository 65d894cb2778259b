#include "engine/core/dtype.h"

#include <algorithm>
#include <utility>

namespace tensoryard {
namespace {

DType PromoteIntegers(DType a, DType b) {
  if (IsSignedInteger(a) == IsSignedInteger(b)) return ItemSize(a) > ItemSize(b) ? a : b;
  if (IsSignedInteger(b)) std::swap(a, b);
  if (b == DType::kUint64) return DType::kFloat64;
  return IntegerDType(/*is_signed=*/true, std::max(ItemSize(a), 2 * ItemSize(b)));
}

// The smallest standard float that NumPy takes to hold an integer dtype.
DType FloatHolding(DType integer) {
  if (ItemSize(integer) == 1) return DType::kFloat16;
  return ItemSize(integer) == 2 ? DType::kFloat32 : DType::kFloat64;
}

}  // namespace

std::string_view Name(DType dtype) { return FactsOf(dtype).name; }

std::optional<DType> DTypeFromName(std::string_view name) {
  const auto* found = std::ranges::find_if(kAllDTypes, [&](DType t) { return Name(t) == name; });
  return found == kAllDTypes.end() ? std::nullopt : std::optional(*found);
}

DType Promote(DType a, DType b) {
  if (a == b || a == DType::kBool) return b;
  if (b == DType::kBool) return a;
  if (IsIntegerOrBool(a))
    return IsIntegerOrBool(b) ? PromoteIntegers(a, b) : Promote(FloatHolding(a), b);
  if (IsIntegerOrBool(b)) return Promote(b, a);
  const bool is_double = ComponentType(a) == DType::kFloat64 || ComponentType(b) == DType::kFloat64;
  if (IsComplex(a) || IsComplex(b)) return is_double ? DType::kComplex128 : DType::kComplex64;
  return is_double ? DType::kFloat64 : DType::kFloat32;
}

}  // namespace tensoryard
