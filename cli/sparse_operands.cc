#include "cli/sparse_operands.h"

#include "absl/strings/str_cat.h"
#include "cli/operands.h"

namespace tensoryard::cli {

using client::SparseMatrix;

absl::Status RefuseSparse(std::string_view what, const client::Array& array) {
  TY_ASSIGN_OR_RETURN(const auto layout, client::SparseLayoutOf(array));
  return layout ? client::CannotTakeSparse(what) : absl::OkStatus();
}

absl::Status MarkSparse(std::span<client::Change> changes) {
  for (client::Change& change : changes) {
    if (change.rows) TY_RETURN_IF_ERROR(RefuseSparse("--rows", *change.rows));
    if (!change.value) continue;
    if (change.kind != client::Change::Kind::kStore) {
      TY_RETURN_IF_ERROR(RefuseSparse("a change to part of a name", *change.value));
      continue;
    }
    TY_ASSIGN_OR_RETURN(const auto layout, client::SparseLayoutOf(*change.value));
    if (layout) change.attrs = layout->Marked(change.attrs.value_or(""));
  }
  return absl::OkStatus();
}

absl::StatusOr<client::Array> ConvertValues(const client::Array& array,
                                            const Attributes& attributes) {
  TY_ASSIGN_OR_RETURN(const std::optional<SparseMatrix> matrix, SparseMatrix::Unpack(array));
  if (!matrix) return Apply("convert", array, attributes);
  if (attributes.empty()) return array;
  TY_ASSIGN_OR_RETURN(const client::Array values, Apply("convert", matrix->values(), attributes));
  TY_ASSIGN_OR_RETURN(const SparseMatrix converted, matrix->WithValues(values));
  return converted.Pack();
}

absl::StatusOr<bool> HasSparse(std::span<const client::Array> operands) {
  for (const client::Array& operand : operands) {
    TY_ASSIGN_OR_RETURN(const auto layout, client::SparseLayoutOf(operand));
    if (layout) return true;
  }
  return false;
}

absl::StatusOr<std::vector<client::Result>> CallWithSparse(std::string_view op,
                                                           std::span<const client::Array> operands,
                                                           const Attributes& attributes) {
  const auto only = [](absl::StatusOr<client::Array> array) {
    using Results = absl::StatusOr<std::vector<client::Result>>;
    return array.ok() ? Results(std::vector<client::Result>{{"result", *array}}) : array.status();
  };
  if (op == "csr_unpack") return client::Call(op, operands, attributes);
  if (op == "convert" && operands.size() == 1) return only(ConvertValues(operands[0], attributes));
  if (op == "svd") return client::CannotTakeSparse("svd without --rank");
  TY_ASSIGN_OR_RETURN(const std::optional<SparseMatrix> first, SparseMatrix::Unpack(operands[0]));
  if (first) {
    for (const client::Array& other : operands.subspan(1))
      TY_RETURN_IF_ERROR(RefuseSparse(absl::StrCat(op, "'s later operands"), other));
    return first->Call(op, operands.subspan(1), attributes);
  }
  TY_ASSIGN_OR_RETURN(const std::optional<SparseMatrix> last,
                      SparseMatrix::Unpack(operands.back()));
  if (op != "matmul" || operands.size() != 2 || !last) return client::CannotTakeSparse(op);
  return only(client::Matmul(operands[0], *last, attributes));
}

absl::StatusOr<std::vector<client::Result>> WithSparseInParts(
    std::span<const client::Result> results, const client::Session& session) {
  std::vector<client::Result> shown;
  for (const client::Result& result : results) {
    TY_ASSIGN_OR_RETURN(const auto matrix, SparseMatrix::Unpack(result.array));
    if (!matrix) {
      shown.push_back(result);
      continue;
    }
    const std::array extents = {matrix->layout().rows, matrix->layout().columns};
    TY_ASSIGN_OR_RETURN(const client::Array shape, session.Put(std::span(extents), {2}));
    const std::string prefix = results.size() == 1 ? "" : result.name + "/";
    shown.insert(shown.end(), {{prefix + "shape", shape},
                               {prefix + "data", matrix->values()},
                               {prefix + "indices", matrix->indices()},
                               {prefix + "indptr", matrix->pointers()}});
  }
  return shown;
}

}  // namespace tensoryard::cli
