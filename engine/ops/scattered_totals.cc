// Combining the values that are sent to each place along a tensor's first axis: their sum, their
// greatest or their least.

#include "engine/backend/ordering.h"
#include "engine/ops/composer.h"
#include "engine/ops/lines.h"
#include "engine/ops/multiply.h"
#include "engine/ops/sparse_operands.h"

namespace tensoryard {
namespace {

absl::StatusOr<ResultTypes> ScatteredTotalsRule(OperandTypes operands,
                                                const Settings& /*settings*/) {
  const TensorType& values = operands[0];
  const TensorType& indices = operands[1];
  const TensorType& y = operands[2];
  TY_RETURN_IF_ERROR(RequireIntegers("indices", indices));
  if (indices.rank() != 1 || y.rank() == 0)
    return InvalidArgument("needs a vector of indices into an axis, got %v and %v", indices, y);
  Shape rows = y.shape;
  rows[0] = indices.shape[0];
  if (values.shape != rows) {
    return InvalidArgument("needs values of shape %s, to go with %v and %v, got %v",
                           FormatShape(rows), indices, y, values);
  }
  return ResultTypes{TensorType{Promote(values.dtype, y.dtype), y.shape}};
}

absl::StatusOr<ResultTypes> ScatterExtremesRule(OperandTypes operands, const Settings& settings) {
  TY_ASSIGN_OR_RETURN(ResultTypes types, ScatteredTotalsRule(operands, settings));
  TY_RETURN_IF_ERROR(RequireOrdered(Promote(operands[0].dtype, operands[2].dtype)));
  return types;
}

// The three operands, ready for a kernel that combines in one dtype. `y` may be written to.
struct Scattering {
  static absl::StatusOr<Scattering> Of(const OpCall& call, DType dtype) {
    const Tensor& y = call.operands[2];
    TY_ASSIGN_OR_RETURN(Tensor values, call.executor.Dense(call.operands[0], dtype));
    TY_ASSIGN_OR_RETURN(Tensor indices, AsIndices(call.executor, call.operands[1]));
    const bool needs_nothing_more = dtype == call.result_type().dtype && dtype == y.dtype();
    TY_ASSIGN_OR_RETURN(Tensor totals,
                        needs_nothing_more ? call.Writable(y) : call.executor.Copy(y, dtype));
    return Scattering{std::move(values), std::move(indices), std::move(totals)};
  }

  std::int64_t row_length() const {
    return ElementCount(Shape(y.shape().begin() + 1, y.shape().end()));
  }

  absl::StatusOr<SparseEntries> Entries(const Executor& executor) const {
    TY_ASSIGN_OR_RETURN(SparseEntries entries, EntriesOf(executor, values, indices, y.shape()[0]));
    entries.count = indices.element_count();
    return entries;
  }

  // Makes vectors of all three, with an index for each element. A negative index counts from the
  // end.
  absl::Status Flatten(const Executor& executor) {
    if (y.rank() == 1) return absl::OkStatus();
    Composer c(executor);
    // Gathering also checks the indices.
    const Term rows = c("gather", {c.Range(y.shape()[0]), c.Given(indices)});
    const Term starts = c("multiply", {c.Expand(rows, 1), c.Index(row_length())});
    TY_ASSIGN_OR_RETURN(indices, c.Stored(c.Flat(c("add", {starts, c.Range(row_length())}))));
    values = values.Reshaped({values.element_count()});
    y = y.Reshaped({y.element_count()});
    return absl::OkStatus();
  }

  absl::StatusOr<Tensors> Result(const OpCall& call) const {
    const TensorType& type = call.result_type();
    return OneResult(call.executor.Dense(y.Reshaped(type.shape), type.dtype));
  }

  Tensor values;
  Tensor indices;
  Tensor y;
};

// Indices that are still out of range keep their values, for the error to name.
absl::StatusOr<Tensor> CountedFromStart(const Executor& executor, const Tensor& indices,
                                        std::int64_t length) {
  Composer c(executor);
  const Term given = c.Given(indices);
  const Term is_negative = c("less", {given, c.Index(0)});
  if (!c.Peek(is_negative).value_or(true)) return c.Stored(given);
  const Term wraps = c("logical_and", {is_negative, c("greater_equal", {given, c.Index(-length)})});
  return c.Stored(c("where", {wraps, c("add", {given, c.Index(length)}), given}));
}

absl::StatusOr<Tensors> RunScatterAdd(const OpCall& call) {
  const Executor& executor = call.executor;
  // Sums of integers wrap, so 32 bits are enough for a result that has no more.
  const DType result_dtype = call.result_type().dtype;
  const bool is_short = (IsSignedInteger(result_dtype) || IsUnsignedInteger(result_dtype)) &&
                        ItemSize(result_dtype) <= 4;
  TY_ASSIGN_OR_RETURN(
      Scattering s, Scattering::Of(call, is_short ? DType::kInt32 : AccumulatorFor(result_dtype)));
  if (call.settings.Get<bool>("from_end")) {
    TY_ASSIGN_OR_RETURN(s.indices, CountedFromStart(executor, s.indices, s.y.shape()[0]));
  }
  TY_ASSIGN_OR_RETURN(const SparseEntries entries, s.Entries(executor));
  TY_ASSIGN_OR_RETURN(std::byte * to, executor.Data(s.y));
  TY_RETURN_IF_ERROR(s.row_length() == 1
                         ? executor.stream().ScatterAdd(entries, to)
                         : executor.stream().ScatterAddRows(entries, s.row_length(), to));
  return s.Result(call);
}

template <bool kIsMax>
absl::StatusOr<Tensors> RunScatterExtremes(const OpCall& call) {
  const Executor& executor = call.executor;
  TY_ASSIGN_OR_RETURN(Scattering s, Scattering::Of(call, OrderedDType(call.result_type().dtype)));
  TY_RETURN_IF_ERROR(s.Flatten(executor));
  TY_ASSIGN_OR_RETURN(const SparseEntries entries, s.Entries(executor));
  TY_ASSIGN_OR_RETURN(std::byte * to, executor.Data(s.y));
  TY_RETURN_IF_ERROR(executor.stream().ScatterExtremes(entries, kIsMax, to));
  return s.Result(call);
}

}  // namespace

std::vector<Op> ScatteredTotalOps() {
  return {
      {.info = {"scatter_add",
                "y, with each value, or each row of values, added at its index.",
                {"values", "indices", "y"},
                {Neutral(
                    Defaulted("from_end", false, "Let a negative index count from the end."))}},
       .rule = ScatteredTotalsRule,
       .run = RunScatterAdd,
       .consumes = true,
       .family = "scatter_entries"},
      {.info = {"scatter_max",
                "y, raised to the greatest of the values or rows at each index, or to NaN.",
                {"values", "indices", "y"}},
       .rule = ScatterExtremesRule,
       .run = RunScatterExtremes<true>,
       .consumes = true,
       .family = "scatter_entries"},
      {.info = {"scatter_min",
                "y, lowered to the least of the values or rows at each index, or to NaN.",
                {"values", "indices", "y"}},
       .rule = ScatterExtremesRule,
       .run = RunScatterExtremes<false>,
       .consumes = true,
       .family = "scatter_entries"},
  };
}

}  // namespace tensoryard
