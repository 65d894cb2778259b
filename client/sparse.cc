#include "client/sparse.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace tensoryard::client {
namespace {

// For each of these the server has an op csr_NAME, whose first operand is a sparse matrix.
constexpr std::array<std::string_view, 4> kSparseOps = {"gemv", "matmul", "sum", "truncated_svd"};

absl::StatusOr<Array> FirstResult(absl::StatusOr<std::vector<Result>> results) {
  TY_RETURN_IF_ERROR(results.status());
  return std::move(results->front().array);
}

absl::StatusOr<SparseMatrix> MatrixOfResults(absl::StatusOr<std::vector<Result>> parts,
                                             std::int64_t columns) {
  TY_RETURN_IF_ERROR(parts.status());
  return SparseMatrix::Of((*parts)[0].array, (*parts)[1].array, (*parts)[2].array, columns);
}

}  // namespace

absl::Status CannotTakeSparse(std::string_view what) {
  return TypeError("%s cannot take a sparse matrix", what);
}

absl::StatusOr<std::optional<SparseLayout>> SparseLayoutOf(const Array& packed) {
  TY_ASSIGN_OR_RETURN(const TensorType type, packed.Type());
  if (type.dtype != DType::kUint8 || type.rank() != 1 || type.shape[0] < SparseLayout::kHeaderBytes)
    return std::nullopt;
  TY_ASSIGN_OR_RETURN(const Array start, Index(packed, {{0, SparseLayout::kHeaderBytes}}));
  SparseLayout::Header header;
  TY_RETURN_IF_ERROR(start.GetInto(header));
  return SparseLayout::OfHeader(type, header);
}

absl::StatusOr<SparseMatrix> SparseMatrix::Of(const Array& values, const Array& indices,
                                              const Array& pointers, std::int64_t columns) {
  TY_ASSIGN_OR_RETURN(const TensorType of_values, values.Type());
  TY_ASSIGN_OR_RETURN(const TensorType of_indices, indices.Type());
  TY_ASSIGN_OR_RETURN(const TensorType of_pointers, pointers.Type());
  if (of_values.rank() != 1 || of_indices.shape != of_values.shape || of_pointers.rank() != 1 ||
      of_pointers.shape[0] == 0) {
    return InvalidArgument(
        "a sparse matrix needs values and indices that are vectors of one length, and a pointer "
        "for each row and one more, got %v, %v and %v",
        of_values, of_indices, of_pointers);
  }
  const SparseLayout layout = {of_pointers.shape[0] - 1, columns, of_values.shape[0],
                               of_values.dtype,
                               SparseLayout::IndexDTypeFor(of_indices, of_pointers)};
  TY_RETURN_IF_ERROR(layout.Check());
  return SparseMatrix({values, indices, pointers}, layout);
}

absl::StatusOr<std::optional<SparseMatrix>> SparseMatrix::Unpack(const Array& packed) {
  TY_ASSIGN_OR_RETURN(const std::optional<SparseLayout> layout, SparseLayoutOf(packed));
  if (!layout) return std::nullopt;
  return MatrixOfResults(client::Call("csr_unpack", {packed},
                                      {{"rows", layout->rows},
                                       {"columns", layout->columns},
                                       {"dtype", std::string(Name(layout->dtype))},
                                       {"index_dtype", std::string(Name(layout->index_dtype))}}),
                         layout->columns);
}

Attributes::value_type SparseMatrix::Width() const {
  return {"columns", is_by_columns_ ? layout_.rows : layout_.columns};
}

SparseMatrix SparseMatrix::Transposed() const {
  SparseMatrix transposed = *this;
  std::swap(transposed.layout_.rows, transposed.layout_.columns);
  transposed.is_by_columns_ = !is_by_columns_;
  return transposed;
}

absl::StatusOr<SparseMatrix> SparseMatrix::ByRows() const {
  if (!is_by_columns_) return *this;
  return MatrixOfResults(client::Call("csr_transpose", parts_, {Width()}), layout_.columns);
}

absl::StatusOr<SparseMatrix> SparseMatrix::WithValues(const Array& values) const {
  TY_ASSIGN_OR_RETURN(SparseMatrix changed,
                      Of(values, indices(), pointers(), std::get<std::int64_t>(Width().second)));
  return is_by_columns_ ? changed.Transposed() : changed;
}

absl::StatusOr<Array> SparseMatrix::Pack() const {
  TY_ASSIGN_OR_RETURN(const SparseMatrix rows, ByRows());
  return FirstResult(client::Call("csr_pack", rows.parts_, {rows.Width()}));
}

absl::StatusOr<std::vector<Result>> SparseMatrix::Call(std::string_view op,
                                                       std::span<const Array> others,
                                                       Attributes attributes) const {
  if (std::ranges::count(kSparseOps, op) == 0) return CannotTakeSparse(op);
  if (is_by_columns_) {
    const auto trans = std::ranges::find(attributes, "trans", &Attributes::value_type::first);
    if (trans == attributes.end()) {
      attributes.emplace_back("trans", true);
    } else if (bool* const given = std::get_if<bool>(&trans->second)) {
      *given = !*given;
    }
  }
  attributes.push_back(Width());
  std::vector<Array> operands(parts_.begin(), parts_.end());
  operands.insert(operands.end(), others.begin(), others.end());
  return client::Call(absl::StrCat("csr_", op), operands, attributes);
}

absl::StatusOr<SparseMatrix> Scale(const SparseMatrix& a, const Operand& factor) {
  if (factor.array() != nullptr) {
    TY_ASSIGN_OR_RETURN(const TensorType type, factor.array()->Type());
    if (type.rank() != 0) return CannotTakeSparse("multiply by anything but a scalar");
  }
  TY_ASSIGN_OR_RETURN(const Array values, FirstResult(Call("multiply", {a.values(), factor})));
  return a.WithValues(values);
}

absl::StatusOr<Array> Sum(const SparseMatrix& a, std::optional<std::int64_t> axis) {
  return FirstResult(a.Call("sum", {}, axis ? Attributes{{"axes", IntList{*axis}}} : Attributes()));
}

absl::StatusOr<Array> Matmul(const SparseMatrix& a, const Array& x) {
  return FirstResult(a.Call("matmul", {&x, 1}));
}

absl::StatusOr<Array> Matmul(const Array& x, const SparseMatrix& a, Attributes attributes) {
  TY_ASSIGN_OR_RETURN(const Array columns, FirstResult(Call("permute_dims", {x})));
  TY_ASSIGN_OR_RETURN(const Array product, FirstResult(a.Transposed().Call("matmul", {&columns, 1},
                                                                           std::move(attributes))));
  return FirstResult(Call("permute_dims", {product}));
}

absl::StatusOr<SvdFactors> TruncatedSvd(const SparseMatrix& a, std::int64_t k, std::int64_t seed) {
  TY_ASSIGN_OR_RETURN(const auto results, a.Call("truncated_svd", {}, {{"k", k}, {"seed", seed}}));
  return SvdFactors{.u = results[0].array, .s = results[1].array, .vh = results[2].array};
}

absl::StatusOr<Change> Storing(Change change, const SparseMatrix& a) {
  if (change.kind != Change::Kind::kStore) return CannotTakeSparse("a change to part of a name");
  TY_ASSIGN_OR_RETURN(const SparseMatrix rows, a.ByRows());
  TY_ASSIGN_OR_RETURN(change.value, rows.Pack());
  change.attrs = rows.layout().Marked(change.attrs.value_or(""));
  return change;
}

absl::StatusOr<StoredTensor> StoreSparse(const Session& session, std::string_view name,
                                         const SparseMatrix& a) {
  TY_ASSIGN_OR_RETURN(const Change change, Storing({.name = std::string(name)}, a));
  TY_ASSIGN_OR_RETURN(std::vector<StoredTensor> stored, session.Update({&change, 1}));
  return std::move(stored[0]);
}

absl::StatusOr<SparseMatrix> LoadSparse(const Session& session, std::string_view name) {
  TY_ASSIGN_OR_RETURN(const Array packed, session.Load(name));
  TY_ASSIGN_OR_RETURN(std::optional<SparseMatrix> matrix, SparseMatrix::Unpack(packed));
  if (matrix) return *std::move(matrix);
  return TypeError("%s does not hold a sparse matrix", Quoted(name));
}

}  // namespace tensoryard::client
