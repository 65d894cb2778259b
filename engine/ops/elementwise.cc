#include "engine/backend/scalar_types.h"
#include "engine/core/element_cast.h"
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

absl::StatusOr<Tensors> RunSaturatingConvert(const OpCall& call) {
  Expression& x = call.expressions[0];
  TY_RETURN_IF_ERROR(x.Settle(call.executor.streams()));
  return OneResult(call.executor.Copy(*x.tensor(), call.result_type().dtype, /*saturate=*/true));
}

// A negative power of an integer other than 1 and -1 is a fraction, which the result cannot hold.
absl::Status CheckWholePowers(const OpCall& call) {
  const Expression& exponents = call.expressions[1];
  if (!IsSignedInteger(call.result_type().dtype) || !IsSignedInteger(exponents.dtype()) ||
      call.result_type().element_count() == 0) {
    return absl::OkStatus();
  }
  const Tensor* one = exponents.type().element_count() == 1 ? exponents.tensor() : nullptr;
  if (one != nullptr && one->host_data() != nullptr &&
      LoadAs<std::int64_t>(one->dtype(), one->host_data(), 0) >= 0) {
    return absl::OkStatus();
  }
  Composer c(call.executor);
  const Term base(call.expressions[0]);
  const Term is_unit = c("equal", {c("abs", {base}), c.Scalar(1, base.dtype())});
  const Term least =
      c("min", {c("where", {is_unit, c.Scalar(0, exponents.dtype()), Term(exponents)})});
  const auto exponent = c.Read<std::int64_t>(least);
  if (exponent >= 0) return c.status();
  return InvalidArgument("cannot raise integers to the negative power %d; convert them to a float",
                         exponent);
}

double CostOfLibraryCall(OperandTypes operands) { return IsComplex(operands[0].dtype) ? 50 : 8; }

Terms Clip(Composer& c, const Terms& x, const Settings& /*settings*/) {
  const DType dtype = x[0].dtype();
  const auto bound = [&](const Term& term) {
    return c("convert", {term},
             {{"dtype", std::string(Name(dtype))},
              {"saturate", IsIntegerOrBool(dtype) && term.dtype() != dtype}});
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

absl::StatusOr<Expression> ElementwiseExpression(ScalarFunction function, const OpCall& call) {
  Streams& streams = call.executor.streams();
  if (function == ScalarFunction::kConvert)
    return call.expressions[0].JoinConversion(streams, call.result_type().dtype);
  if (function == ScalarFunction::kPow) TY_RETURN_IF_ERROR(CheckWholePowers(call));
  return Expression::Join(streams, function, call.expressions);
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
       .run = RunSaturatingConvert,
       .fuses = true,
       .function = ScalarFunction::kConvert,
       .family = "elementwise"},
      {.info = {"clip", "x, kept within the bounds, in its own dtype.", {"x", "min", "max"}},
       .compose = Clip,
       .fuses = true,
       .family = "elementwise"}};
  const std::array<std::vector<std::string>, 3> operands = {
      {{"x"}, {"a", "b"}, {"condition", "a", "b"}}};
  std::uint8_t number = 0;
  for (const ScalarInfo& info : AllScalarFunctions()) {
    ops.push_back({.info = {.name = info.name,
                            .summary = std::string(info.summary) + ".",
                            .operands = operands[info.arity - 1]},
                   .cost_per_element = info.has(kCostly) ? CostOfLibraryCall : nullptr,
                   .fuses = true,
                   .function = static_cast<ScalarFunction>(number++),
                   .family = "elementwise"});
  }
  return ops;
}

}  // namespace tensoryard
