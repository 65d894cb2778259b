#pragma once

// What the ops on sparse vectors and matrices share. A sparse matrix is an op's first three
// operands: its values, their columns, and the entry at which each row starts.

#include "engine/core/sparse_layout.h"
#include "engine/ops/op.h"

namespace tensoryard {

absl::Status CheckSparseVector(const TensorType& values, const TensorType& indices);
// Both tensors are dense.
absl::StatusOr<SparseEntries> EntriesOf(const Executor& executor, const Tensor& values,
                                        const Tensor& indices, std::int64_t extent);

// Checks the types of a matrix's three operands, and its width. Gives its shape, or with
// `transpose` that of its transpose. That shape may be far too large for a tensor.
absl::StatusOr<Shape> CsrShape(OperandTypes operands, std::int64_t columns, bool transpose);
// Does the same, taking the width and `transpose` from the attributes `columns` and `trans`.
absl::StatusOr<Shape> CsrShape(OperandTypes operands, const Settings& settings);

inline AttributeSpec CsrColumnsAttribute() {
  return Required("columns", AttributeType::kInt, "The width of the sparse matrix.");
}
inline AttributeSpec CsrTransAttribute() {
  return Defaulted("trans", false, "Use its transpose, not conjugated.");
}

// A sparse matrix as the kernels take it.
struct CsrTensors {
  // Makes one from the first three operands, with the values converted to `dtype`.
  static absl::StatusOr<CsrTensors> Of(const Executor& executor, std::span<const Tensor> operands,
                                       DType dtype, std::int64_t columns);

  std::int64_t rows() const { return pointers.element_count() - 1; }

  // The matrix, or its transpose, times a vector or a matrix. The values' dtype must be one that
  // products accumulate in, and is the result's.
  absl::StatusOr<Tensor> Times(const Executor& executor, const Tensor& x,
                               bool transpose = false) const;
  absl::StatusOr<CsrTensors> Transposed(const Executor& executor) const;

  Tensor values;
  Tensor indices;
  Tensor pointers;
  std::int64_t columns;
};

}  // namespace tensoryard
