// A sparse matrix to and from the one vector of bytes that a name holds.

#include <cstring>

#include "engine/core/sparse_layout.h"
#include "engine/ops/sparse_operands.h"

namespace tensoryard {
namespace {

// Its parts are aligned if it is.
constexpr std::int64_t kPackedAlignment = 16;

// The types of the values, the indices and the pointers.
std::array<TensorType, 3> PartTypes(const SparseLayout& layout) {
  return {{{layout.dtype, {layout.entries}},
           {layout.index_dtype, {layout.entries}},
           {layout.index_dtype, {layout.rows + 1}}}};
}

// Views of those three within the dense bytes.
Tensors PartsOf(const Tensor& bytes, const SparseLayout& layout) {
  const std::array offsets = {layout.values_offset(), layout.indices_offset(),
                              SparseLayout::kHeaderBytes};
  Tensors parts;
  for (const TensorType& type : PartTypes(layout)) {
    // An empty view has no place of its own.
    const std::int64_t offset = type.element_count() == 0 ? 0 : offsets[parts.size()];
    parts.push_back(Tensor::Over(bytes.buffer(), type, bytes.placement())
                        .MovedTo(bytes.buffer(), bytes.byte_offset() + offset));
  }
  return parts;
}

absl::StatusOr<SparseLayout> LayoutToPack(OperandTypes operands, const Settings& settings) {
  TY_ASSIGN_OR_RETURN(const Shape a,
                      CsrShape(operands, settings.Get<std::int64_t>("columns"), false));
  return SparseLayout{a[0], a[1], operands[0].shape[0], operands[0].dtype,
                      SparseLayout::IndexDTypeFor(operands[1], operands[2])};
}

absl::StatusOr<ResultTypes> CsrPackRule(OperandTypes operands, const Settings& settings) {
  TY_ASSIGN_OR_RETURN(const SparseLayout layout, LayoutToPack(operands, settings));
  return ResultTypes{TensorType{DType::kUint8, {layout.byte_size()}}};
}

absl::StatusOr<Tensors> RunCsrPack(const OpCall& call) {
  const Executor& executor = call.executor;
  const std::array types = {call.operands[0].type(), call.operands[1].type(),
                            call.operands[2].type()};
  TY_ASSIGN_OR_RETURN(const SparseLayout layout, LayoutToPack(types, call.settings));
  TY_ASSIGN_OR_RETURN(const CsrTensors a,
                      CsrTensors::Of(executor, call.operands, layout.dtype, layout.columns));
  TY_ASSIGN_OR_RETURN(Tensor bytes, executor.Allocate(call.result_type()));
  TY_ASSIGN_OR_RETURN(std::byte * data, executor.Data(bytes));
  const SparseLayout::Header header = layout.MakeHeader();
  TY_RETURN_IF_ERROR(executor.stream().CopyFromHost(data, header.data(), header.size()));
  // The pointers may be followed by padding.
  TY_RETURN_IF_ERROR(
      executor.stream().Zero(data + layout.entries_offset() - kPackedAlignment, kPackedAlignment));
  const Tensors parts = PartsOf(bytes, layout);
  TY_RETURN_IF_ERROR(executor.Assign(parts[0], a.values));
  TY_RETURN_IF_ERROR(executor.Assign(parts[1], a.indices));
  TY_RETURN_IF_ERROR(executor.Assign(parts[2], a.pointers));
  return OneResult(std::move(bytes));
}

// The number of entries follows from the length, so a program takes matrices with any number.
absl::StatusOr<SparseLayout> LayoutToUnpack(const TensorType& bytes, const Settings& settings) {
  SparseLayout layout = {.rows = settings.Get<std::int64_t>("rows"),
                         .columns = settings.Get<std::int64_t>("columns")};
  TY_ASSIGN_OR_RETURN(layout.dtype, ParseDType(settings.Get<std::string>("dtype")));
  TY_ASSIGN_OR_RETURN(layout.index_dtype, ParseDType(settings.Get<std::string>("index_dtype")));
  TY_RETURN_IF_ERROR(layout.Check());
  layout.entries = (bytes.byte_size() - layout.entries_offset()) / layout.entry_bytes();
  if (layout.entries >= 0 && bytes == TensorType{DType::kUint8, {layout.byte_size()}})
    return layout;
  return InvalidArgument("needs a packed sparse %v (%d, %d) with %v indices, got %v", layout.dtype,
                         layout.rows, layout.columns, layout.index_dtype, bytes);
}

absl::StatusOr<ResultTypes> CsrUnpackRule(OperandTypes operands, const Settings& settings) {
  TY_ASSIGN_OR_RETURN(const SparseLayout layout, LayoutToUnpack(operands[0], settings));
  const std::array<TensorType, 3> types = PartTypes(layout);
  return ResultTypes(types.begin(), types.end());
}

// A view, or a name that has lost rows, may start anywhere.
absl::StatusOr<Tensor> AlignedBytes(const Executor& executor, const Tensor& bytes) {
  const bool is_aligned =
      bytes.byte_offset() % kPackedAlignment == 0 &&
      reinterpret_cast<std::uintptr_t>(bytes.host_data()) % kPackedAlignment == 0;
  return is_aligned && bytes.is_dense() ? bytes : executor.Copy(bytes, DType::kUint8);
}

absl::StatusOr<Tensors> RunCsrUnpack(const OpCall& call) {
  TY_ASSIGN_OR_RETURN(const SparseLayout wanted,
                      LayoutToUnpack(call.operands[0].type(), call.settings));
  TY_ASSIGN_OR_RETURN(const Tensor bytes, AlignedBytes(call.executor, call.operands[0]));
  TY_ASSIGN_OR_RETURN(const Tensor start,
                      call.executor.ToHost(bytes.Part(0, 0, SparseLayout::kHeaderBytes)));
  SparseLayout::Header header;
  std::memcpy(header.data(), start.host_data(), header.size());
  const std::optional<SparseLayout> found = SparseLayout::OfHeader(bytes.type(), header);
  if (!found) return InvalidArgument("the bytes are not a packed sparse matrix");
  if (*found == wanted) return PartsOf(bytes, wanted);
  return InvalidArgument("needs a sparse %v (%d, %d) with %v indices, got a %s and %v indices",
                         wanted.dtype, wanted.rows, wanted.columns, wanted.index_dtype,
                         found->Describe(), found->index_dtype);
}

}  // namespace

std::vector<Op> SparsePackingOps() {
  return {
      {.info = {"csr_pack",
                "A matrix in compressed sparse rows as one vector of uint8, for a name to hold.",
                {"values", "indices", "pointers"},
                {CsrColumnsAttribute()}},
       .rule = CsrPackRule,
       .run = RunCsrPack},
      {.info = {"csr_unpack",
                "Views of the parts of what csr_pack gave, which must match the attributes.",
                {"bytes"},
                {Required("rows", AttributeType::kInt, "The height of the sparse matrix."),
                 CsrColumnsAttribute(),
                 Defaulted("dtype", std::string("float64"), "Of the values."),
                 Defaulted("index_dtype", std::string("int32"), "Or int64.")}},
       .rule = CsrUnpackRule,
       .run = RunCsrUnpack,
       .results = {"values", "indices", "pointers"}},
  };
}

}  // namespace tensoryard
