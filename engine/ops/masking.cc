// Reading and changing the elements at which a mask is true.

#include "engine/memory/slices.h"
#include "engine/ops/composer.h"
#include "engine/ops/lines.h"

namespace tensoryard {
namespace {

absl::Status CheckMask(const TensorType& x, const TensorType& mask) {
  if (mask.dtype != DType::kBool) return TypeError("a mask must be bools, got %v", mask);
  if (x.rank() > 0 && mask.shape == x.shape) return absl::OkStatus();
  return InvalidArgument("needs a mask of x's shape, and rank 1 or more, got %v and %v", x, mask);
}

absl::StatusOr<Tensor> GatherByIndices(const Executor& executor, const Tensor& x,
                                       const Tensor& mask) {
  Composer c(executor);
  Terms operands = {c.Given(x)};
  const Term indices = c("nonzero", {c.Given(mask)});
  for (int axis = 0; axis < mask.rank(); ++axis) operands.push_back(c.At(indices, 0, axis));
  return c.Stored(c("gather", operands));
}

// All three tensors are dense.
absl::Status Move(const Executor& executor, const Tensor& whole, const Tensor& mask,
                  const Tensor& picked, bool to_whole) {
  if (picked.element_count() == 0) return absl::OkStatus();
  MaskedArgs args = {
      .width = ItemSize(whole.dtype()), .count = whole.element_count(), .to_whole = to_whole};
  TY_ASSIGN_OR_RETURN(args.mask, executor.Elements<std::uint8_t>(mask));
  TY_ASSIGN_OR_RETURN(args.whole, executor.Data(whole));
  TY_ASSIGN_OR_RETURN(args.picked, executor.Data(picked));
  return executor.stream().MoveMasked(args);
}

absl::StatusOr<ResultTypes> ExtractRule(OperandTypes operands, const Settings& /*settings*/) {
  TY_RETURN_IF_ERROR(CheckMask(operands[0], operands[1]));
  return ResultTypes(1);
}

absl::StatusOr<Tensors> RunExtract(const OpCall& call) {
  const Executor& executor = call.executor;
  const Tensor& x = call.operands[0];
  TY_ASSIGN_OR_RETURN(const Tensor mask, executor.Dense(call.operands[1], DType::kBool));
  // Indices serve where less is then read: for a paged x, whose other blocks stay unread, and for a
  // few elements of a strided view, which would otherwise be copied whole.
  if (x.is_paged()) return OneResult(GatherByIndices(executor, x, mask));
  TY_ASSIGN_OR_RETURN(const std::int64_t count, CountOfTrue(executor, mask));
  if (!x.is_dense() && count < x.element_count() / 8)
    return OneResult(GatherByIndices(executor, x, mask));
  TY_ASSIGN_OR_RETURN(const Tensor whole, executor.Dense(x, x.dtype()));
  TY_ASSIGN_OR_RETURN(const Tensor picked, executor.Allocate({x.dtype(), {count}}));
  TY_RETURN_IF_ERROR(Move(executor, whole, mask, picked, /*to_whole=*/false));
  return Tensors{picked};
}

absl::StatusOr<ResultTypes> PlaceRule(OperandTypes operands, const Settings& /*settings*/) {
  const TensorType& values = operands[2];
  TY_RETURN_IF_ERROR(CheckMask(operands[0], operands[1]));
  TY_RETURN_IF_ERROR(CheckConvertible(values.dtype, operands[0].dtype));
  if (values.rank() != 1) return InvalidArgument("needs a vector of values, got %v", values);
  return ResultTypes{operands[0]};
}

absl::StatusOr<Tensors> RunPlace(const OpCall& call) {
  const Executor& executor = call.executor;
  const Tensor& x = call.operands[0];
  const Tensor& values = call.operands[2];
  TY_ASSIGN_OR_RETURN(const Tensor mask, executor.Dense(call.operands[1], DType::kBool));
  TY_ASSIGN_OR_RETURN(const std::int64_t count, CountOfTrue(executor, mask));
  TY_RETURN_IF_ERROR(CheckAssignable({x.dtype(), {count}}, values.type()));
  TY_ASSIGN_OR_RETURN(const Tensor picked, executor.Dense(values.BroadcastTo({count}), x.dtype()));
  TY_ASSIGN_OR_RETURN(const Tensor result, call.Writable(x));
  TY_RETURN_IF_ERROR(Move(executor, result, mask, picked, /*to_whole=*/true));
  return Tensors{result};
}

}  // namespace

std::vector<Op> MaskingOps() {
  return {
      {.info = {"extract",
                "The elements at which a mask of x's shape is true, in row-major order.",
                {"x", "mask"}},
       .rule = ExtractRule,
       .run = RunExtract,
       .pages = true,
       .family = "extract"},
      {.info = {"place",
                "x, with what extract would give replaced by a vector of values, which broadcasts.",
                {"x", "mask", "values"}},
       .rule = PlaceRule,
       .run = RunPlace,
       .consumes = true,
       .family = "place"},
  };
}

}  // namespace tensoryard
