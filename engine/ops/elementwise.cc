#include "engine/core/status.h"
#include "engine/ops/op.h"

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

template <BinaryFunction kFunction>
absl::StatusOr<ResultTypes> BinaryRule(OperandTypes operands, const Settings& /*settings*/) {
  const DType dtype = Promote(operands[0].dtype, operands[1].dtype);
  if (kFunction == BinaryFunction::kSubtract && dtype == DType::kBool) {
    return TypeError("is not defined for two bools");
  }
  TY_ASSIGN_OR_RETURN(Shape shape, BroadcastShapes(operands[0].shape, operands[1].shape));
  return ResultTypes{TensorType{.dtype = dtype, .shape = std::move(shape)}};
}

absl::StatusOr<Tensor> Conformed(const Executor& executor, const Tensor& x,
                                 const TensorType& type) {
  if (x.dtype() == type.dtype) return x.BroadcastTo(type.shape);
  TY_ASSIGN_OR_RETURN(const Tensor converted, executor.Copy(x, type.dtype));
  return converted.BroadcastTo(type.shape);
}

template <BinaryFunction kFunction>
absl::StatusOr<Tensors> RunBinary(const OpCall& call) {
  const TensorType& type = call.result_type();
  if (call.operands[0].type() == type && call.operands[1].type() == type) {
    return OneResult(call.executor.Binary(kFunction, call.operands[0], call.operands[1]));
  }
  TY_ASSIGN_OR_RETURN(const Tensor a, Conformed(call.executor, call.operands[0], type));
  TY_ASSIGN_OR_RETURN(const Tensor b, Conformed(call.executor, call.operands[1], type));
  return OneResult(call.executor.Binary(kFunction, a, b));
}

template <BinaryFunction kFunction>
Op BinaryOp(const char* name, const char* summary) {
  return {.info = {.name = name, .summary = summary, .operands = {"a", "b"}},
          .rule = BinaryRule<kFunction>,
          .run = RunBinary<kFunction>};
}

}  // namespace

std::vector<Op> ElementwiseOps() {
  return {
      {.info = {.name = "convert",
                .summary = "The same values in another dtype.",
                .operands = {"x"},
                .attributes = {Optional("dtype", AttributeType::kString,
                                        "The result's dtype; by default that of x."),
                               Defaulted("saturate", false,
                                         "Clamp to the result's finite range instead of "
                                         "overflowing or wrapping.")}},
       .rule = ConvertRule,
       .run = RunConvert},
      BinaryOp<BinaryFunction::kAdd>("add", "a + b, with broadcasting."),
      BinaryOp<BinaryFunction::kSubtract>("subtract", "a - b, with broadcasting."),
      BinaryOp<BinaryFunction::kMultiply>("multiply", "a * b, with broadcasting."),
  };
}

}  // namespace tensoryard
