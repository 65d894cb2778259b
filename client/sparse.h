#pragma once

// Sparse matrices. docs/sparse.md describes them.
//
//   TY_ASSIGN_OR_RETURN(SparseMatrix a, SparseMatrix::Of(values, indices, pointers, columns));
//   TY_ASSIGN_OR_RETURN(Array y, Matmul(a.Transposed(), x));
//   TY_RETURN_IF_ERROR(StoreSparse(session, "a", a).status());

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "client/ops.h"
#include "engine/core/sparse_layout.h"

namespace tensoryard::client {

// A matrix on the server in compressed sparse rows, or the transpose of one. Cheap to copy.
class SparseMatrix {
 public:
  // Row i has the entries from pointers[i] to before pointers[i + 1], and `indices` has their
  // columns. The server checks both as it reads them.
  static absl::StatusOr<SparseMatrix> Of(const Array& values, const Array& indices,
                                         const Array& pointers, std::int64_t columns);
  // Returns the matrix that Pack made these bytes from, or nothing for any other tensor.
  static absl::StatusOr<std::optional<SparseMatrix>> Unpack(const Array& packed);

  // The matrix's shape and dtypes, as Pack would lay them out.
  const SparseLayout& layout() const { return layout_; }

  // If this is true, the values, indices and pointers describe the rows of the transpose.
  bool is_by_columns() const { return is_by_columns_; }
  const Array& values() const { return parts_[0]; }
  const Array& indices() const { return parts_[1]; }
  const Array& pointers() const { return parts_[2]; }

  // Copies nothing.
  SparseMatrix Transposed() const;
  // Returns the same matrix with is_by_columns false, which may take a sort on the server.
  absl::StatusOr<SparseMatrix> ByRows() const;
  // The same entries with other values, such as those that Convert gives.
  absl::StatusOr<SparseMatrix> WithValues(const Array& values) const;
  // Returns the matrix as one vector of bytes, which is how a name holds it and how a stored
  // program takes it.
  absl::StatusOr<Array> Pack() const;

  // Runs gemv, matmul, sum or truncated_svd with this as the first operand. Any other op is
  // refused.
  absl::StatusOr<std::vector<Result>> Call(std::string_view op, std::span<const Array> others,
                                           Attributes attributes = {}) const;

 private:
  SparseMatrix(std::array<Array, 3> parts, const SparseLayout& layout)
      : parts_(std::move(parts)), layout_(layout) {}

  // Returns the attribute `columns`, for an op on the values, indices and pointers as they lie.
  Attributes::value_type Width() const;

  std::array<Array, 3> parts_;
  SparseLayout layout_;
  bool is_by_columns_ = false;
};

// Returns the error that says that `what`, such as an op, takes only dense arrays.
absl::Status CannotTakeSparse(std::string_view what);

// `factor` is a number or a scalar.
absl::StatusOr<SparseMatrix> Scale(const SparseMatrix& a, const Operand& factor);
// Sums each column for axis 0, each row for axis 1, and by default all the entries.
absl::StatusOr<Array> Sum(const SparseMatrix& a, std::optional<std::int64_t> axis = {});
// `x` is a vector or a matrix.
absl::StatusOr<Array> Matmul(const SparseMatrix& a, const Array& x);
absl::StatusOr<Array> Matmul(const Array& x, const SparseMatrix& a, Attributes attributes = {});
absl::StatusOr<SvdFactors> TruncatedSvd(const SparseMatrix& a, std::int64_t k,
                                        std::int64_t seed = 0);

// Makes `change`, which has no value yet, store the matrix. It can then be one of a group.
absl::StatusOr<Change> Storing(Change change, const SparseMatrix& a);
absl::StatusOr<StoredTensor> StoreSparse(const Session& session, std::string_view name,
                                         const SparseMatrix& a);
absl::StatusOr<SparseMatrix> LoadSparse(const Session& session, std::string_view name);
// Returns nothing unless the array is a packed matrix. For a vector of uint8, this waits to read
// its first bytes.
absl::StatusOr<std::optional<SparseLayout>> SparseLayoutOf(const Array& packed);
// Returns nothing unless the name holds a sparse matrix. `stored.type` is then the type of the
// packed bytes.
inline std::optional<SparseLayout> SparseLayoutOf(const StoredTensor& stored) {
  return SparseLayout::OfName(stored.type, stored.attrs);
}

}  // namespace tensoryard::client
