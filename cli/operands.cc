#include "cli/operands.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "cli/delivery.h"
#include "cli/progress.h"
#include "cli/sparse_operands.h"
#include "cli/usage.h"
#include "engine/core/marks.h"
#include "engine/core/suggestion.h"
#include "formats/array_files.h"
#include "formats/literal.h"
#include "formats/numbers.h"

namespace tensoryard::cli {
namespace {

// A single row or column has the same bytes as a vector and as a matrix.
void FitToRole(formats::InputArray& input, OperandRole role) {
  if (!input.is_table) return;
  Shape& shape = input.type.shape;
  if (role == OperandRole::kMatrix && shape.size() == 1) shape.push_back(1);
  if (role == OperandRole::kVector && shape.size() == 2 && shape[0] == 1) shape = {shape[1]};
}

// The file's one array, as a packed sparse matrix.
absl::StatusOr<formats::InputArray> PackedOf(const formats::InputGroup& group) {
  if (group.sparse != nullptr) return formats::AsPacked(std::move(*group.sparse));
  TY_ASSIGN_OR_RETURN(const formats::InputArray dense, formats::PickArray(group, ""));
  TY_ASSIGN_OR_RETURN(formats::SparseEntries entries, formats::SparseEntries::OfDense(dense));
  TY_ASSIGN_OR_RETURN(formats::InputArray packed, formats::AsPacked(std::move(entries)));
  packed.notes = dense.notes;
  return packed;
}

}  // namespace

SparseFiles SparseFilesFor(const Invocation& invocation, std::size_t position) {
  using enum Invocation::Command;
  using enum SparseFiles;
  if (invocation.command == kCall) return invocation.sparse ? kAllSparse : kFromScipy;
  if (invocation.command == kOp && position > 0) return kNone;
  if (invocation.sparse) return kAll;
  if (invocation.command != kOp) return invocation.command == kPut ? kFromScipy : kNone;
  if (invocation.name == "gemv" || invocation.name == "truncated_svd") return kAllSparse;
  if (invocation.name == "matmul" || invocation.name == "sum") return kFromScipy;
  if (invocation.name != "convert") return kNone;
  if (invocation.output.empty() || invocation.output.starts_with('@')) return kFromScipy;
  const absl::StatusOr<formats::Destination> destination = DestinationOf(invocation);
  return destination.ok() && destination->holds_sparse() ? kFromScipy : kNone;
}

OperandRole RoleOf(std::string_view op, std::size_t position) {
  constexpr auto kStartWithMatrix = std::to_array<std::string_view>(
      {"cholesky", "det", "eig", "eigh", "gemv", "inv", "lstsq", "matrix_norm", "matrix_power",
       "matrix_rank", "pinv", "qr", "slogdet", "solve", "solve_triangular", "svd", "trace",
       "truncated_svd"});
  if (position == 0 && std::ranges::count(kStartWithMatrix, op) > 0) return OperandRole::kMatrix;
  return op == "dot" || op == "gemv" ? OperandRole::kVector : OperandRole::kAny;
}

absl::Status SuggestingName(const absl::Status& error, const client::Session& session,
                            std::span<const std::string> wanted) {
  if (!absl::IsNotFound(error)) return error;
  std::vector<std::string> names;
  for (auto& stored : session.List().value_or(std::vector<client::StoredTensor>()))
    names.push_back(std::move(stored.name));
  const auto missing = std::ranges::find_if(
      wanted, [&](auto& name) { return !std::ranges::binary_search(names, StoredName(name)); });
  if (missing == wanted.end()) return error;
  return absl::NotFoundError(
      absl::StrCat(error.message(), DidYouMean(StoredName(*missing), names)));
}

absl::StatusOr<client::Array> Apply(std::string_view op, const client::Array& operand,
                                    const Attributes& attributes) {
  TY_ASSIGN_OR_RETURN(const auto results, client::Call(op, {&operand, 1}, attributes));
  return results[0].array;
}

absl::StatusOr<client::Array> OperandReader::Read(const std::string& text, OperandRole role,
                                                  SparseFiles sparse) {
  if (!text.starts_with('@')) {
    TY_ASSIGN_OR_RETURN(const formats::InputGroup group, Open(text));
    return Converted(SendOnly(group, role, sparse));
  }
  TY_ASSIGN_OR_RETURN(const client::Array stored, Load(text));
  if (sparse == SparseFiles::kAll) {
    TY_ASSIGN_OR_RETURN(const bool is_sparse, HasSparse({&stored, 1}));
    if (!is_sparse)
      return InvalidArgument("%s holds no sparse matrix, and --sparse converts only files",
                             Quoted(text));
  }
  if (invocation_.command == Invocation::Command::kOp || invocation_.operand_dtype) {
    TY_ASSIGN_OR_RETURN(const std::string attrs, QuantizedAttrs(text, stored));
    if (!attrs.empty())
      Note(absl::StrFormat("%s is %s, and goes as its bytes", Quoted(text), DescribeMark(attrs)));
  }
  return Converted(stored);
}

absl::StatusOr<std::string> OperandReader::QuantizedAttrs(const std::string& text,
                                                          const client::Array& array) const {
  if (!text.starts_with('@')) return "";
  TY_ASSIGN_OR_RETURN(const TensorType type, array.Type());
  if (type.dtype != DType::kUint8 || type.rank() != 3) return "";
  // Of the names with this prefix, the name itself comes first.
  TY_ASSIGN_OR_RETURN(const auto listed, session_.List(StoredName(text)));
  const bool is_quantized =
      !listed.empty() && listed[0].name == StoredName(text) && IsQuantized(listed[0].attrs);
  return is_quantized ? listed[0].attrs : "";
}

absl::StatusOr<client::Array> OperandReader::SendOnly(const formats::InputGroup& group,
                                                      OperandRole role, SparseFiles sparse) const {
  if (sparse == SparseFiles::kAll ||
      (sparse == SparseFiles::kAllSparse && group.sparse != nullptr) ||
      (sparse == SparseFiles::kFromScipy && group.prefers_sparse)) {
    TY_ASSIGN_OR_RETURN(const formats::InputArray packed, PackedOf(group));
    return Send(packed);
  }
  absl::StatusOr<formats::InputArray> input = formats::PickArray(group, "");
  if (input.ok()) FitToRole(*input, role);
  absl::StatusOr<client::Array> sent = input.ok() ? Send(*input) : input.status();
  const bool is_too_large = !input.ok() || absl::IsResourceExhausted(sent.status());
  if (group.sparse == nullptr || !is_too_large) return sent;
  return WithContext(
      "this command cannot take a sparse matrix, as gemv, svd --rank, put --sparse and convert "
      "--sparse do, and it is too large to be made dense",
      sent.status());
}

absl::Status OperandReader::ReadWhole(
    const std::string& text, absl::FunctionRef<absl::Status(const formats::InputGroup&)> read_all,
    absl::FunctionRef<absl::Status(client::Array)> read_one) {
  const SparseFiles sparse = SparseFilesFor(invocation_, 0);
  absl::StatusOr<client::Array> array;
  if (text.starts_with('@')) {
    array = Read(text, OperandRole::kAny, sparse);
  } else {
    TY_ASSIGN_OR_RETURN(const formats::InputGroup group, Open(text));
    if (group.is_keyed && sparse != SparseFiles::kAll) return read_all(group);
    array = Converted(SendOnly(group, OperandRole::kAny, sparse));
  }
  return array.ok() ? read_one(*std::move(array)) : array.status();
}

void OperandReader::Note(std::string_view note) const {
  if (!invocation_.quiet) absl::FPrintF(stderr, "tensoryard: %s\n", note);
}

absl::StatusOr<client::Array> OperandReader::Converted(absl::StatusOr<client::Array> array) const {
  if (!array.ok() || !invocation_.operand_dtype) return array;
  return ConvertValues(*array, {{"dtype", std::string(Name(*invocation_.operand_dtype))}});
}

absl::StatusOr<client::Array> OperandReader::Load(const std::string& text) const {
  absl::StatusOr<client::Array> stored = session_.Load(StoredName(text));
  if (!stored.ok()) return SuggestingName(stored.status(), session_, {&text, 1});
  return device_.empty() ? stored : Apply("to_device", *stored, {{"device", device_}});
}

absl::StatusOr<formats::InputGroup> OperandReader::Open(const std::string& text) {
  std::error_code ignored;
  if ((text.starts_with('[') || formats::ParseNumber(text)) &&
      !std::filesystem::exists(text, ignored)) {
    absl::StatusOr<HostArray> literal = formats::ParseLiteral(text);
    if (!literal.ok()) return AsUsageError(WithContext(Quoted(text), literal.status()));
    return formats::GroupOfOne(formats::InMemory(*std::move(literal)));
  }
  formats::ReadOptions options = invocation_.reading;
  const std::vector<Shape>& shapes = invocation_.shapes;
  if (!shapes.empty() && formats::IsRaw(text, /*has_shape=*/true)) {
    options.shape = shapes[std::min(shapes_used_++, shapes.size() - 1)];
  }
  return formats::ReadGroup(text, options);
}

absl::StatusOr<client::Array> OperandReader::Send(const formats::InputArray& input) const {
  for (const std::string& note : input.notes) Note(note);
  // Columns are sent as they lie, since the server's transposes are free.
  TensorType type = input.type;
  if (input.column_major) std::ranges::reverse(type.shape);
  Progress progress("sending", type.byte_size());
  const auto fill = [&](std::int64_t offset, std::span<std::byte> to) {
    TY_RETURN_IF_ERROR(progress.Reach(offset));
    return input.fill(offset, to);
  };
  TY_ASSIGN_OR_RETURN(const client::Array sent, session_.PutPieces(type, fill, device_));
  return input.column_major ? Apply("permute_dims", sent) : sent;
}

}  // namespace tensoryard::cli
