#include "engine/backend/scalar_rules.h"

#include "engine/backend/scalar_functions.h"
#include "engine/backend/scalar_types.h"
#include "engine/core/status.h"

namespace tensoryard {

std::span<const ScalarInfo> AllScalarFunctions() {
  static constexpr std::array kInfos = []<typename... F>(scalar::FunctionList<F...>) {
    return std::array{F::kInfo...};
  }(scalar::AllFunctions{});
  return kInfos;
}

int NanosecondsFor(ScalarFunction function, DType dtype) {
  if (function == ScalarFunction::kConvert || !InfoOf(function).has(kCostly)) return 1;
  return IsComplex(dtype) ? 24 : 6;
}

absl::StatusOr<ScalarTypes> TypesFor(ScalarFunction function, std::span<const DType> operands) {
  const ScalarInfo& info = InfoOf(function);
  DType dtype = operands.back();
  if (operands.size() > 1) dtype = Promote(operands[operands.size() - 2], dtype);
  if (info.has(kTakesTruths)) dtype = DType::kBool;
  if (IsIntegerOrBool(dtype) && !info.has(kTakesIntegers | kTakesBools)) dtype = DType::kFloat64;
  const unsigned kind = dtype == DType::kBool    ? kTakesBools | kKeepsIntegers
                        : IsIntegerOrBool(dtype) ? kTakesIntegers
                        : IsComplex(dtype)       ? kTakesComplex
                                                 : kTakesReals;
  if (!info.has(kind) || (IsNarrowFloat(dtype) && info.has(kRefusesNarrow))) {
    if (dtype == DType::kBool && operands.size() == 2)
      return TypeError("is not defined for two bools");
    return TypeError("is not defined for %v", dtype);
  }
  return ScalarTypes{.promoted = dtype,
                     .result = info.has(kGivesBool)   ? DType::kBool
                               : info.has(kGivesReal) ? ComponentType(dtype)
                                                      : dtype};
}

}  // namespace tensoryard
