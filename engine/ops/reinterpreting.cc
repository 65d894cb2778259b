// Taking a tensor's bytes for elements of another dtype.

#include "engine/core/status.h"
#include "engine/ops/op.h"

namespace tensoryard {
namespace {

absl::StatusOr<ResultTypes> ReinterpretRule(OperandTypes operands, const Settings& settings) {
  const TensorType& x = operands[0];
  TensorType result = x;
  TY_ASSIGN_OR_RETURN(result.dtype, settings.DTypeOr(x.dtype));
  const std::int64_t width = ItemSize(result.dtype);
  if (width == ItemSize(x.dtype)) return ResultTypes{std::move(result)};
  std::int64_t line_bytes = 0;
  if (x.rank() == 0 || __builtin_mul_overflow(x.shape.back(), ItemSize(x.dtype), &line_bytes) ||
      line_bytes % width != 0) {
    return InvalidArgument("%v has no last axis that is a whole number of %v", x, result.dtype);
  }
  result.shape.back() = line_bytes / width;
  return ResultTypes{std::move(result)};
}

// A view with these strides from x's first byte on.
Tensor Retyped(const Tensor& x, const TensorType& type, const Strides& strides) {
  return Tensor::Over(x.buffer(), {.dtype = type.dtype}, x.placement())
      .MovedTo(x.buffer(), x.byte_offset())
      .View(type.shape, strides);
}

// The offset counts if the buffer moves to another device, and the address if it is borrowed.
bool IsAlignedFor(const Tensor& x, DType dtype) {
  const auto address = reinterpret_cast<std::intptr_t>(x.host_data());
  return x.byte_offset() % ItemSize(dtype) == 0 && address % ItemSize(dtype) == 0;
}

absl::StatusOr<Tensors> RunReinterpret(const OpCall& call) {
  const Executor& executor = call.executor;
  const Tensor& x = call.operands[0];
  TensorType type = call.result_type();
  if (type.element_count() == 0) return OneResult(executor.Allocate(type));
  // Kernels rely on every bool being 0 or 1, so the bytes are converted to those.
  const bool gives_bools = type.dtype == DType::kBool;
  if (gives_bools) type.dtype = DType::kUint8;
  const bool is_same_width = ItemSize(type.dtype) == ItemSize(x.dtype());
  const bool can_view = is_same_width || (x.is_dense() && IsAlignedFor(x, type.dtype));
  TY_ASSIGN_OR_RETURN(const Tensor bytes, can_view ? x : executor.Copy(x, x.dtype()));
  const Tensor view =
      Retyped(bytes, type, is_same_width ? x.strides() : RowMajorStrides(type.shape));
  return OneResult(gives_bools ? executor.Copy(view, DType::kBool) : view);
}

}  // namespace

std::vector<Op> ReinterpretingOps() {
  return {
      {.info = {"reinterpret",
                "The same bytes as another dtype. Another width changes the last axis's length.",
                {"x"},
                {Defaulted("dtype", std::string("uint8"), "The result's dtype.")}},
       .rule = ReinterpretRule,
       .run = RunReinterpret},
  };
}

}  // namespace tensoryard
