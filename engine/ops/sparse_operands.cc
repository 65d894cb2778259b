#include "engine/ops/sparse_operands.h"

#include "engine/ops/lines.h"

namespace tensoryard {
namespace {

absl::StatusOr<CsrMatrix> DescribeCsr(const Executor& executor, const CsrTensors& tensors) {
  TY_ASSIGN_OR_RETURN(const SparseEntries entries,
                      EntriesOf(executor, tensors.values, tensors.indices, tensors.columns));
  TY_ASSIGN_OR_RETURN(const std::byte* pointers, executor.Data(tensors.pointers));
  return CsrMatrix{entries, tensors.rows(), pointers};
}

}  // namespace

absl::Status CheckSparseVector(const TensorType& values, const TensorType& indices) {
  TY_RETURN_IF_ERROR(RequireIntegers("indices", indices));
  if (values.rank() == 1 && values.shape == indices.shape) return absl::OkStatus();
  return InvalidArgument("needs values and indices that are vectors of one length, got %v and %v",
                         values, indices);
}

absl::StatusOr<SparseEntries> EntriesOf(const Executor& executor, const Tensor& values,
                                        const Tensor& indices, std::int64_t extent) {
  SparseEntries entries = {.dtype = values.dtype(),
                           .index_dtype = indices.dtype(),
                           .count = values.element_count(),
                           .extent = extent};
  TY_ASSIGN_OR_RETURN(entries.values, executor.Data(values));
  TY_ASSIGN_OR_RETURN(entries.indices, executor.Data(indices));
  return entries;
}

absl::StatusOr<Shape> CsrShape(OperandTypes operands, std::int64_t columns, bool transpose) {
  const TensorType& pointers = operands[2];
  TY_RETURN_IF_ERROR(CheckSparseVector(operands[0], operands[1]));
  TY_RETURN_IF_ERROR(RequireIntegers("row pointers", pointers));
  if (pointers.rank() != 1 || pointers.shape[0] == 0)
    return InvalidArgument("needs a pointer for each row and one more, got %v", pointers);
  if (columns < 0 || columns > kMaxTensorBytes)
    return InvalidArgument("columns must be from 0 to %d, got %d", kMaxTensorBytes, columns);
  const std::int64_t rows = pointers.shape[0] - 1;
  return transpose ? Shape{columns, rows} : Shape{rows, columns};
}

absl::StatusOr<Shape> CsrShape(OperandTypes operands, const Settings& settings) {
  return CsrShape(operands, settings.Get<std::int64_t>("columns"), settings.Get<bool>("trans"));
}

absl::StatusOr<CsrTensors> CsrTensors::Of(const Executor& executor,
                                          std::span<const Tensor> operands, DType dtype,
                                          std::int64_t columns) {
  const bool is_narrow =
      SparseLayout::IndexDTypeFor(operands[1].type(), operands[2].type()) == DType::kInt32;
  const auto as_indices = [&](const Tensor& given) {
    return is_narrow ? executor.Dense(given, DType::kInt32) : AsIndices(executor, given);
  };
  TY_ASSIGN_OR_RETURN(Tensor values, executor.Dense(operands[0], dtype));
  TY_ASSIGN_OR_RETURN(Tensor indices, as_indices(operands[1]));
  TY_ASSIGN_OR_RETURN(Tensor pointers, as_indices(operands[2]));
  return CsrTensors{std::move(values), std::move(indices), std::move(pointers), columns};
}

absl::StatusOr<Tensor> CsrTensors::Times(const Executor& executor, const Tensor& x,
                                         bool transpose) const {
  TensorType type = {values.dtype(), x.shape()};
  type.shape[0] = transpose ? columns : rows();
  TY_ASSIGN_OR_RETURN(const Tensor dense, executor.Dense(x, type.dtype));
  TY_ASSIGN_OR_RETURN(Tensor result, executor.Allocate(std::move(type)));
  TY_ASSIGN_OR_RETURN(const CsrMatrix matrix, DescribeCsr(executor, *this));
  CsrArgs args = {matrix, transpose, /*width=*/x.rank() == 1 ? 1 : x.shape()[1]};
  TY_ASSIGN_OR_RETURN(args.x, executor.Data(dense));
  TY_ASSIGN_OR_RETURN(args.out, executor.Data(result));
  TY_RETURN_IF_ERROR(executor.stream().CsrProduct(args));
  return result;
}

absl::StatusOr<CsrTensors> CsrTensors::Transposed(const Executor& executor) const {
  TY_ASSIGN_OR_RETURN(const Tensor new_values, executor.Allocate(values.type()));
  TY_ASSIGN_OR_RETURN(const Tensor new_indices, executor.Allocate(indices.type()));
  TY_ASSIGN_OR_RETURN(const Tensor new_pointers,
                      executor.Allocate({indices.dtype(), {columns + 1}}));
  TY_ASSIGN_OR_RETURN(const CsrMatrix matrix, DescribeCsr(executor, *this));
  CsrTransposeArgs args = {matrix};
  TY_ASSIGN_OR_RETURN(args.out_values, executor.Data(new_values));
  TY_ASSIGN_OR_RETURN(args.out_indices, executor.Data(new_indices));
  TY_ASSIGN_OR_RETURN(args.out_pointers, executor.Data(new_pointers));
  TY_RETURN_IF_ERROR(executor.stream().CsrTranspose(args));
  return CsrTensors{new_values, new_indices, new_pointers, rows()};
}

}  // namespace tensoryard
