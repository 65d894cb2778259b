#include <algorithm>

#include "engine/backend/ordering.h"
#include "engine/ops/composer.h"
#include "engine/ops/lines.h"

namespace tensoryard {
namespace {

absl::StatusOr<ResultTypes> SortRule(OperandTypes operands, const Settings& settings) {
  TY_RETURN_IF_ERROR(RequireOrdered(operands[0].dtype));
  TY_RETURN_IF_ERROR(AxisOf(settings, operands[0].rank()).status());
  return ResultTypes{operands[0]};
}

absl::StatusOr<Lines> OrderedLines(const OpCall& call, bool to_change = false) {
  const Tensor& x = call.operands[0];
  TY_ASSIGN_OR_RETURN(const int axis, AxisOf(call.settings, x.rank()));
  return Lines::Of(call.executor, x, axis, OrderedDType(x.dtype()), to_change);
}

absl::StatusOr<SortArgs> Sorting(const OpCall& call, const Lines& lines, bool descending) {
  TY_ASSIGN_OR_RETURN(std::byte * values, call.executor.Data(lines.tensor));
  return SortArgs{lines.tensor.dtype(), lines.count, lines.length, descending, values};
}

// The lines, with the operand's dtype and order of axes.
absl::StatusOr<Tensors> ReorderedResult(const OpCall& call, const Lines& lines) {
  const DType dtype = call.result_type().dtype;
  return OneResult(dtype == lines.tensor.dtype() ? lines.Restored()
                                                 : call.executor.Copy(lines.Restored(), dtype));
}

absl::StatusOr<Tensors> RunSort(const OpCall& call) {
  TY_ASSIGN_OR_RETURN(const Lines lines, OrderedLines(call, /*to_change=*/true));
  TY_ASSIGN_OR_RETURN(const SortArgs args,
                      Sorting(call, lines, call.settings.Get<bool>("descending")));
  if (lines.count > 0) TY_RETURN_IF_ERROR(call.executor.stream().Sort(args));
  return ReorderedResult(call, lines);
}

absl::StatusOr<ResultTypes> PartitionRule(OperandTypes operands, const Settings& settings) {
  TY_RETURN_IF_ERROR(SortRule(operands, settings).status());
  const std::int64_t length = operands[0].shape[*AxisOf(settings, operands[0].rank())];
  for (const std::int64_t place : settings.Get<IntList>("kth")) {
    if (place < -length || place >= length)
      return InvalidArgument("kth %d is out of range for an axis of length %d", place, length);
  }
  return ResultTypes{operands[0]};
}

absl::StatusOr<Tensors> RunPartition(const OpCall& call) {
  TY_ASSIGN_OR_RETURN(const Lines lines, OrderedLines(call, /*to_change=*/true));
  TY_ASSIGN_OR_RETURN(const SortArgs args, Sorting(call, lines, /*descending=*/false));
  IntList places = call.settings.Get<IntList>("kth");
  for (std::int64_t& place : places) place += place < 0 ? lines.length : 0;
  std::ranges::sort(places);
  const std::int64_t distinct = std::ranges::unique(places).begin() - places.begin();
  if (lines.count > 0 && distinct > 0)
    TY_RETURN_IF_ERROR(call.executor.stream().Partition({args, distinct, places.data()}));
  return ReorderedResult(call, lines);
}

absl::StatusOr<ResultTypes> ArgsortRule(OperandTypes operands, const Settings& settings) {
  TY_RETURN_IF_ERROR(SortRule(operands, settings).status());
  TensorType type = {DType::kInt64, operands[0].shape};
  std::int64_t& length = type.shape[*AxisOf(settings, type.rank())];
  const auto* count = settings.Find<std::int64_t>("count");
  if (count != nullptr && (*count < 0 || *count > length))
    return InvalidArgument("cannot take the first %d of %d", *count, length);
  if (count != nullptr) length = *count;
  return ResultTypes{std::move(type)};
}

absl::StatusOr<Tensors> RunArgsort(const OpCall& call) {
  const Executor& executor = call.executor;
  TY_ASSIGN_OR_RETURN(const Lines lines, OrderedLines(call));
  TY_ASSIGN_OR_RETURN(const Lines out,
                      lines.Like(executor, DType::kInt64, call.result_type().shape[lines.axis]));
  TY_ASSIGN_OR_RETURN(const SortArgs args,
                      Sorting(call, lines, call.settings.Get<bool>("descending")));
  TY_ASSIGN_OR_RETURN(std::int64_t* order, executor.Elements<std::int64_t>(out.tensor));
  if (out.count > 0) TY_RETURN_IF_ERROR(executor.stream().Argsort({args, out.length, order}));
  return Tensors{out.Restored()};
}

Terms TopK(Composer& c, const Terms& x, const Settings& settings) {
  const Attributes::value_type axis = {"axis", settings.Get<std::int64_t>("axis")};
  const Term indices = c("argsort", x,
                         {axis,
                          {"descending", settings.Get<bool>("largest")},
                          {"count", settings.Get<std::int64_t>("k")}});
  return {c("take_along_axis", {x[0], indices}, {axis}), indices};
}

double CostOfSorting(OperandTypes /*operands*/) { return 8; }

}  // namespace

std::vector<Op> SortingOps() {
  const AttributeSpec descending = Defaulted("descending", false, "The largest first.");
  return {
      {.info = {"sort",
                "The values in order, with NaN as the largest.",
                {"x"},
                {AxisAttribute(-1), descending}},
       .rule = SortRule,
       .run = RunSort,
       .cost_per_element = CostOfSorting,
       .family = "along_axes"},
      {.info = {"partition",
                "x with the values that sort would give at the places kth, none larger before "
                "each, and none smaller after.",
                {"x"},
                {Required("kth", AttributeType::kIntList, "Negative counts from the end."),
                 AxisAttribute(-1)}},
       .rule = PartitionRule,
       .run = RunPartition,
       .cost_per_element = CostOfSorting,
       .family = "partition"},
      {.info = {"argsort",
                "The indices that sort x. Equal values keep their order.",
                {"x"},
                {AxisAttribute(-1), descending,
                 Optional("count", AttributeType::kInt, "Only the first so many.")}},
       .rule = ArgsortRule,
       .run = RunArgsort,
       .cost_per_element = CostOfSorting,
       .family = "ranking"},
      {.info = {"top_k",
                "The k largest values, in order, and their indices. Ties go to the lowest.",
                {"x"},
                {Required("k", AttributeType::kInt, "How many."), AxisAttribute(-1),
                 Defaulted("largest", true, "Or the smallest.")}},
       .compose = TopK,
       .results = {"values", "indices"},
       .family = "ranking"},
  };
}

}  // namespace tensoryard
