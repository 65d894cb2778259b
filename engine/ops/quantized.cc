// A quantized matrix is a tensor of uint8 with the shape [rows, groups, bytes of a block]. Any
// bytes of that shape are safe to read, so only the shape is checked.

#include <algorithm>
#include <cmath>

#include "engine/backend/quantized_blocks.h"
#include "engine/core/status.h"
#include "engine/ops/op.h"

namespace tensoryard {
namespace {

// A kernel cannot be cancelled within a group.
constexpr std::int64_t kLargestGroup = 65536;

// The matrix that the attributes describe, still without rows or bytes.
absl::StatusOr<QuantizedMatrix> QuantizedFormat(const Settings& settings, std::int64_t columns) {
  const auto bits = settings.Get<std::int64_t>("bits");
  const auto group = settings.Get<std::int64_t>("group");
  if (bits != 8 && bits != 4) return InvalidArgument("bits must be 8 or 4, got %d", bits);
  if (group < 1 || group > kLargestGroup)
    return InvalidArgument("group must be from 1 to %d, got %d", kLargestGroup, group);
  if (columns < 0 || columns > kMaxTensorBytes)
    return InvalidArgument("columns must be from 0 to %d, got %d", kMaxTensorBytes, columns);
  return QuantizedMatrix{.bits = static_cast<int>(bits),
                         .rows = 0,
                         .columns = columns,
                         .group = std::clamp<std::int64_t>(columns, 1, group)};
}

// As QuantizedFormat, and checks that the last two axes of `blocks` hold a row of that matrix.
absl::StatusOr<QuantizedMatrix> FormatOfBlocks(const TensorType& blocks, const Settings& settings) {
  TY_ASSIGN_OR_RETURN(const QuantizedMatrix matrix,
                      QuantizedFormat(settings, settings.Get<std::int64_t>("columns")));
  if (blocks.dtype != DType::kUint8)
    return TypeError("needs the uint8 blocks that quantize gives, got %v", blocks);
  const BlockLayout layout(matrix);
  const int rank = blocks.rank();
  if (rank >= 2 && blocks.shape[rank - 2] == layout.groups && blocks.shape.back() == layout.bytes)
    return matrix;
  return InvalidArgument(
      "a row of %d columns, at %d bits in groups of %d, is %d blocks of %d bytes, got %v",
      matrix.columns, matrix.bits, matrix.group, layout.groups, layout.bytes, blocks);
}

// The kernels read a block's scale and offset where they lie, which a view may have misaligned.
absl::StatusOr<Tensor> AlignedBlocks(const Executor& executor, const Tensor& blocks) {
  TY_ASSIGN_OR_RETURN(Tensor dense, executor.Dense(blocks, DType::kUint8));
  TY_ASSIGN_OR_RETURN(const std::byte* data, executor.Data(dense));
  if (reinterpret_cast<std::uintptr_t>(data) % sizeof(BlockScaling) == 0) return dense;
  return executor.Copy(dense, DType::kUint8);
}

absl::StatusOr<ResultTypes> QuantizeRule(OperandTypes operands, const Settings& settings) {
  const TensorType& w = operands[0];
  if (IsComplex(w.dtype)) return TypeError("needs real numbers, got %v", w);
  if (w.rank() != 2) return InvalidArgument("needs a matrix, got %v", w);
  TY_ASSIGN_OR_RETURN(const QuantizedMatrix matrix, QuantizedFormat(settings, w.shape[1]));
  const BlockLayout layout(matrix);
  return ResultTypes{TensorType{DType::kUint8, {w.shape[0], layout.groups, layout.bytes}}};
}

absl::StatusOr<Tensors> RunQuantize(const OpCall& call) {
  const Executor& executor = call.executor;
  TY_ASSIGN_OR_RETURN(Tensor blocks, executor.Allocate(call.result_type()));
  if (blocks.element_count() == 0) return OneResult(std::move(blocks));
  TY_ASSIGN_OR_RETURN(const Tensor w, executor.Dense(call.operands[0], DType::kFloat32));
  TY_ASSIGN_OR_RETURN(const double largest, executor.MaxMagnitude(w));
  if (!std::isfinite(largest))
    return InvalidArgument("needs values that are finite in float32, got %g", largest);
  TY_ASSIGN_OR_RETURN(QuantizedMatrix matrix, QuantizedFormat(call.settings, w.shape()[1]));
  matrix.rows = w.shape()[0];
  TY_ASSIGN_OR_RETURN(matrix.blocks, executor.Data(blocks));
  TY_ASSIGN_OR_RETURN(const float* values, executor.Elements<float>(w));
  TY_RETURN_IF_ERROR(executor.stream().QuantizeRows(matrix, values));
  return OneResult(std::move(blocks));
}

absl::StatusOr<ResultTypes> DequantizeRule(OperandTypes operands, const Settings& settings) {
  TY_ASSIGN_OR_RETURN(const QuantizedMatrix matrix, FormatOfBlocks(operands[0], settings));
  Shape shape = operands[0].shape;
  shape.pop_back();
  shape.back() = matrix.columns;
  return ResultTypes{TensorType{DType::kFloat32, std::move(shape)}};
}

absl::StatusOr<Tensors> RunDequantize(const OpCall& call) {
  const Executor& executor = call.executor;
  TY_ASSIGN_OR_RETURN(Tensor w, executor.Allocate(call.result_type()));
  if (w.element_count() == 0) return OneResult(std::move(w));
  TY_ASSIGN_OR_RETURN(const Tensor blocks, AlignedBlocks(executor, call.operands[0]));
  TY_ASSIGN_OR_RETURN(QuantizedMatrix matrix, FormatOfBlocks(blocks.type(), call.settings));
  matrix.rows = w.element_count() / matrix.columns;
  TY_ASSIGN_OR_RETURN(matrix.blocks, executor.Data(blocks));
  TY_ASSIGN_OR_RETURN(float* values, executor.Elements<float>(w));
  TY_RETURN_IF_ERROR(executor.stream().DequantizeRows(matrix, values));
  return OneResult(std::move(w));
}

absl::StatusOr<ResultTypes> QuantizedMatmulRule(OperandTypes operands, const Settings& settings) {
  const TensorType& blocks = operands[0];
  TensorType result = operands[1];
  TY_ASSIGN_OR_RETURN(const QuantizedMatrix matrix, FormatOfBlocks(blocks, settings));
  if (blocks.rank() != 3) return InvalidArgument("needs the blocks of one matrix, got %v", blocks);
  if (IsComplex(result.dtype)) return TypeError("multiplies real numbers, got %v", result);
  if (result.rank() == 0 || result.shape.back() != matrix.columns) {
    return InvalidArgument("a matrix of %d by %d multiplies vectors of %d, got %v", blocks.shape[0],
                           matrix.columns, matrix.columns, result);
  }
  result.dtype = Promote(DType::kFloat32, result.dtype);
  result.shape.back() = blocks.shape[0];
  return ResultTypes{std::move(result)};
}

// The vectors of a non-empty `x`, dense, with a zero wherever the blocks have padding.
absl::StatusOr<Tensor> PaddedVectors(const Executor& executor, const Tensor& x, DType dtype,
                                     const QuantizedMatrix& matrix) {
  const BlockLayout layout(matrix);
  const std::int64_t depth = layout.groups * layout.codes;
  TY_ASSIGN_OR_RETURN(Tensor dense, executor.Dense(x, dtype));
  if (depth == matrix.columns) return dense;

  const std::int64_t count = x.element_count() / matrix.columns;
  const TensorType type = {dtype, {count, depth}};
  TY_RETURN_IF_ERROR(Validate(type));
  TY_ASSIGN_OR_RETURN(Tensor padded, executor.Zeros(type));
  const auto copy_groups = [&](std::int64_t first, std::int64_t groups, std::int64_t width) {
    if (width == 0) return absl::OkStatus();
    const Shape shape = {count, groups, width};
    return executor.Assign(
        padded.View(shape, {depth, layout.codes, 1}, first * layout.codes),
        dense.View(shape, {matrix.columns, matrix.group, 1}, first * matrix.group));
  };
  const std::int64_t whole = matrix.columns / matrix.group;
  TY_RETURN_IF_ERROR(copy_groups(0, whole, matrix.group));
  TY_RETURN_IF_ERROR(copy_groups(whole, 1, matrix.columns % matrix.group));
  return padded;
}

absl::StatusOr<Tensors> RunQuantizedMatmul(const OpCall& call) {
  const Executor& executor = call.executor;
  const TensorType& type = call.result_type();
  if (call.operands[0].element_count() == 0 || type.element_count() == 0)
    return OneResult(executor.Zeros(type));
  TY_ASSIGN_OR_RETURN(const Tensor blocks, AlignedBlocks(executor, call.operands[0]));
  TY_ASSIGN_OR_RETURN(QuantizedMatrix matrix, FormatOfBlocks(blocks.type(), call.settings));
  matrix.rows = blocks.shape()[0];
  TY_ASSIGN_OR_RETURN(const Tensor x,
                      PaddedVectors(executor, call.operands[1], type.dtype, matrix));
  TY_ASSIGN_OR_RETURN(Tensor result, executor.Allocate(type));
  QuantizedProductArgs args = {
      .a = matrix, .dtype = type.dtype, .count = type.element_count() / matrix.rows};
  TY_ASSIGN_OR_RETURN(args.a.blocks, executor.Data(blocks));
  TY_ASSIGN_OR_RETURN(args.x, executor.Data(x));
  TY_ASSIGN_OR_RETURN(args.out, executor.Data(result));
  TY_RETURN_IF_ERROR(executor.stream().QuantizedProduct(args));
  return OneResult(std::move(result));
}

// Each byte of the blocks meets each vector.
double CostOfQuantizedMatmul(OperandTypes operands) {
  const TensorType& x = operands[1];
  const std::int64_t vectors = x.element_count() / std::max<std::int64_t>(x.shape.back(), 1);
  return 1 + (static_cast<double>(vectors) / 8);
}

}  // namespace

std::vector<Op> QuantizedOps() {
  const AttributeSpec bits = Defaulted("bits", std::int64_t{8}, "The bits of a code: 8 or 4.");
  const AttributeSpec group =
      Defaulted("group", std::int64_t{64}, "How many columns share a scale and an offset.");
  const AttributeSpec columns =
      Required("columns", AttributeType::kInt, "The width of the matrix that was quantized.");
  return {
      {.info = {"quantize",
                "A matrix as blocks of codes, each with a scale and an offset.",
                {"w"},
                {bits, group}},
       .rule = QuantizeRule,
       .run = RunQuantize},
      {.info = {"dequantize",
                "The float32 values that quantized rows stand for.",
                {"blocks"},
                {columns, bits, group}},
       .rule = DequantizeRule,
       .run = RunDequantize},
      {.info = {"quantized_matmul",
                "A quantized matrix times each vector along the last axis of x.",
                {"blocks", "x"},
                {columns, bits, group}},
       .rule = QuantizedMatmulRule,
       .run = RunQuantizedMatmul,
       .cost_per_element = CostOfQuantizedMatmul},
  };
}

}  // namespace tensoryard
