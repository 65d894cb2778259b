#include "engine/core/status.h"
#include "engine/ops/composer.h"

namespace tensoryard {
namespace {

absl::StatusOr<ResultTypes> ConvertRule(OperandTypes operands, const Settings& settings) {
  const TensorType& x = operands[0];
  TY_ASSIGN_OR_RETURN(const DType dtype, settings.DTypeOr(x.dtype));
  TY_RETURN_IF_ERROR(CheckConvertible(x.dtype, dtype));
  return ResultTypes{TensorType{.dtype = dtype, .shape = x.shape}};
}

absl::StatusOr<Tensors> RunConvert(const OpCall& call) {
  const Tensor& x = call.operands[0];
  const DType dtype = call.result_type().dtype;
  const bool saturate = call.settings.Get<bool>("saturate");
  if (dtype == x.dtype() && !saturate) return Tensors{x};
  return OneResult(call.executor.Copy(x, dtype, saturate));
}

double CostOfLibraryCall(OperandTypes operands) { return IsComplex(operands[0].dtype) ? 50 : 8; }

Terms Clip(Composer& c, const Terms& x, const Settings& /*settings*/) {
  const DType dtype = x[0].dtype();
  const auto bound = [&](const Term& term) {
    return c("convert", {term},
             {{"dtype", std::string(Name(dtype))}, {"saturate", IsIntegerOrBool(dtype)}});
  };
  return {c("minimum", {c("maximum", {x[0], bound(x[1])}), bound(x[2])})};
}

}  // namespace

absl::StatusOr<ResultTypes> ElementwiseRule(ScalarFunction function, OperandTypes operands) {
  std::array dtypes = {DType::kBool, DType::kBool, DType::kBool};
  Shape shape = operands[0].shape;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    dtypes[i] = operands[i].dtype;
    if (operands[i].shape == shape) continue;
    TY_ASSIGN_OR_RETURN(shape, BroadcastShapes(shape, operands[i].shape));
  }
  TY_ASSIGN_OR_RETURN(const ScalarTypes types,
                      TypesFor(function, std::span(dtypes).first(operands.size())));
  return ResultTypes{TensorType{.dtype = types.result, .shape = std::move(shape)}};
}

std::vector<Op> ElementwiseOps() {
  std::vector<Op> ops = {
      {.info =
           {.name = "convert",
            .summary = "The same values in another dtype.",
            .operands = {"x"},
            .attributes =
                {Optional("dtype", AttributeType::kString,
                          "The result's dtype; by default that of x."),
                 Defaulted(
                     "saturate", false,
                     "Clamp to the result's finite range instead of overflowing or wrapping.")}},
       .rule = ConvertRule,
       .run = RunConvert,
       .function = ScalarFunction::kConvert},
      {.info = {"clip", "x, kept within the bounds, in its own dtype.", {"x", "min", "max"}},
       .compose = Clip}};
  const std::array<std::vector<std::string>, 3> operands = {
      {{"x"}, {"a", "b"}, {"condition", "a", "b"}}};
  std::uint8_t number = 0;
  for (const ScalarInfo& info : AllScalarFunctions()) {
    ops.push_back(
        {.info = {.name = info.name,
                  .summary = std::string(info.summary) + ".",
                  .operands = operands[info.arity - 1],
                  .host_note = info.has(kComplexOnHost) ? "Complex numbers run on the host." : ""},
         .cost_per_element = info.has(kCostly) ? CostOfLibraryCall : nullptr,
         .function = static_cast<ScalarFunction>(number++)});
  }
  return ops;
}

}  // namespace tensoryard
