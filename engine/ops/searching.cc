#include "engine/backend/ordering.h"
#include "engine/ops/composer.h"
#include "engine/ops/lines.h"

namespace tensoryard {
namespace {

absl::StatusOr<ResultTypes> NonzeroRule(OperandTypes operands, const Settings& /*settings*/) {
  if (operands[0].rank() == 0) return InvalidArgument("needs rank 1 or more, got %v", operands[0]);
  return ResultTypes(1);
}

absl::StatusOr<Tensors> RunNonzero(const OpCall& call) {
  TY_ASSIGN_OR_RETURN(const Tensor mask, call.executor.Dense(call.operands[0], DType::kBool));
  TY_ASSIGN_OR_RETURN(const std::int64_t count, CountOfTrue(call.executor, mask));
  TY_ASSIGN_OR_RETURN(const Tensor result,
                      call.executor.Allocate({DType::kInt64, {mask.rank(), count}}));
  if (count == 0) return Tensors{result};
  NonzeroArgs args = {.rank = mask.rank(), .shape = mask.shape().data(), .found = count};
  TY_ASSIGN_OR_RETURN(args.mask, call.executor.Elements<std::uint8_t>(mask));
  TY_ASSIGN_OR_RETURN(args.out, call.executor.Elements<std::int64_t>(result));
  TY_RETURN_IF_ERROR(call.executor.stream().Nonzero(args));
  return Tensors{result};
}

// All three tensors are dense, and the first two have one dtype.
absl::StatusOr<SearchArgs> Searching(const Executor& executor, SearchArgs::Answer answer,
                                     const Tensor& sorted, const Tensor& wanted,
                                     const Tensor& result) {
  SearchArgs args = {.answer = answer,
                     .dtype = sorted.dtype(),
                     .length = sorted.element_count(),
                     .count = wanted.element_count()};
  TY_ASSIGN_OR_RETURN(args.sorted, executor.Data(sorted));
  TY_ASSIGN_OR_RETURN(args.wanted, executor.Data(wanted));
  TY_ASSIGN_OR_RETURN(args.out, executor.Data(result));
  return args;
}

absl::StatusOr<ResultTypes> SearchRule(OperandTypes operands, const Settings& /*settings*/) {
  TY_RETURN_IF_ERROR(RequireOrdered(Promote(operands[0].dtype, operands[1].dtype)));
  if (operands[0].rank() != 1)
    return InvalidArgument("needs a vector to search, got %v", operands[0]);
  return ResultTypes{TensorType{DType::kInt64, operands[1].shape}};
}

absl::StatusOr<Tensors> RunSearch(const OpCall& call) {
  const bool right = call.settings.Get<bool>("right");
  return OneResult(LookUp(call.executor,
                          right ? SearchArgs::Answer::kRight : SearchArgs::Answer::kLeft,
                          call.operands[0], call.operands[1]));
}

absl::StatusOr<ResultTypes> InterpolateRule(OperandTypes operands, const Settings& /*settings*/) {
  for (const TensorType& operand : operands) {
    if (IsComplex(operand.dtype)) return TypeError("needs real operands, got %v", operand);
  }
  const TensorType& knots = operands[1];
  if (knots.rank() != 1 || knots.shape[0] == 0 || operands[2].shape != knots.shape) {
    return InvalidArgument(
        "needs a vector of one knot or more, and a value for each, got %v and %v", knots,
        operands[2]);
  }
  return ResultTypes{TensorType{DType::kFloat64, operands[0].shape}};
}

absl::StatusOr<Tensors> RunInterpolate(const OpCall& call) {
  const Executor& executor = call.executor;
  TY_ASSIGN_OR_RETURN(const Tensor result, executor.Allocate(call.result_type()));
  if (result.element_count() == 0) return Tensors{result};
  TY_ASSIGN_OR_RETURN(const Tensor x, executor.Dense(call.operands[0], DType::kFloat64));
  TY_ASSIGN_OR_RETURN(const Tensor knots, executor.Dense(call.operands[1], DType::kFloat64));
  TY_ASSIGN_OR_RETURN(const Tensor values, executor.Dense(call.operands[2], DType::kFloat64));
  TY_ASSIGN_OR_RETURN(SearchArgs args,
                      Searching(executor, SearchArgs::Answer::kInterpolated, knots, x, result));
  TY_ASSIGN_OR_RETURN(args.values, executor.Elements<double>(values));
  TY_RETURN_IF_ERROR(executor.stream().Search(args));
  return Tensors{result};
}

double CostOfSearching(OperandTypes /*operands*/) { return 20; }

}  // namespace

absl::StatusOr<Tensor> LookUp(const Executor& executor, SearchArgs::Answer answer,
                              const Tensor& sorted, const Tensor& wanted) {
  const bool asks_membership = answer == SearchArgs::Answer::kMember;
  const TensorType type = {asks_membership ? DType::kBool : DType::kInt64, wanted.shape()};
  if (sorted.element_count() == 0 || wanted.element_count() == 0) return executor.Zeros(type);
  const DType common = Promote(sorted.dtype(), wanted.dtype());
  if (IsIntegerOrBool(sorted.dtype()) && IsIntegerOrBool(wanted.dtype()) &&
      !IsIntegerOrBool(common)) {
    // No dtype holds both a uint64 and a signed integer. What the vector's cannot hold lies beyond
    // it.
    TY_ASSIGN_OR_RETURN(const Tensor nearest,
                        executor.Copy(wanted, sorted.dtype(), /*saturate=*/true));
    TY_ASSIGN_OR_RETURN(const Tensor found, LookUp(executor, answer, sorted, nearest));
    Composer c(executor);
    const bool lies_above = wanted.dtype() == DType::kUint64 && !asks_membership;
    const Term beyond = c.Convert(c.Index(lies_above ? sorted.element_count() : 0), type.dtype);
    return c.Stored(
        c("where", {c("equal", {c.Given(nearest), c.Given(wanted)}), c.Given(found), beyond}));
  }
  const DType dtype = OrderedDType(common);
  TY_ASSIGN_OR_RETURN(const Tensor values, executor.Dense(sorted, dtype));
  TY_ASSIGN_OR_RETURN(const Tensor keys, executor.Dense(wanted, dtype));
  TY_ASSIGN_OR_RETURN(Tensor result, executor.Allocate(type));
  TY_ASSIGN_OR_RETURN(const SearchArgs args, Searching(executor, answer, values, keys, result));
  TY_RETURN_IF_ERROR(executor.stream().Search(args));
  return result;
}

std::vector<Op> SearchingOps() {
  return {
      {.info = {"nonzero",
                "The indices of the values that are not zero, with a row for each axis.",
                {"x"}},
       .rule = NonzeroRule,
       .run = RunNonzero,
       .family = "nonzero"},
      {.info = {"searchsorted",
                "Where each value would go in a sorted vector.",
                {"sorted", "values"},
                {Defaulted("right", false, "After equal ones.")}},
       .rule = SearchRule,
       .run = RunSearch,
       .cost_per_element = CostOfSearching,
       .family = "searchsorted"},
      {.info = {"interp",
                "The values at x of the straight lines between rising knots, in float64.",
                {"x", "knots", "values"}},
       .rule = InterpolateRule,
       .run = RunInterpolate,
       .cost_per_element = CostOfSearching,
       .family = "interp"},
  };
}

}  // namespace tensoryard
