#include "engine/ops/composer.h"
#include "engine/ops/lines.h"
#include "engine/ops/ordering.h"

namespace tensoryard {
namespace {

absl::StatusOr<ResultTypes> NonzeroRule(OperandTypes operands, const Settings& /*settings*/) {
  if (operands[0].rank() == 0) return InvalidArgument("needs rank 1 or more, got %v", operands[0]);
  return ResultTypes(1);
}

absl::StatusOr<Tensors> RunNonzero(const OpCall& call) {
  TY_ASSIGN_OR_RETURN(const Tensor mask, call.executor.Dense(call.operands[0], DType::kBool));
  const std::span flags(ElementsOf<std::uint8_t>(mask), mask.element_count());
  const std::int64_t count = std::ssize(flags) - std::ranges::count(flags, 0);
  TY_ASSIGN_OR_RETURN(Tensor result, call.executor.Allocate({DType::kInt64, {mask.rank(), count}}));
  auto* first = ElementsOf<std::int64_t>(result);
  for (std::int64_t i = 0, found = 0; found < count; ++i) {
    first[found] = i;
    found += flags[i] != 0 ? 1 : 0;
  }
  for (int axis = mask.rank() - 1; axis > 0; --axis) {
    const std::int64_t extent = mask.shape()[axis];
    for (std::int64_t i = 0; i < count; ++i)
      first[(axis * count) + i] = std::exchange(first[i], first[i] / extent) % extent;
  }
  return Tensors{std::move(result)};
}

absl::StatusOr<ResultTypes> SearchRule(OperandTypes operands, const Settings& /*settings*/) {
  TY_RETURN_IF_ERROR(RequireOrdered(Promote(operands[0].dtype, operands[1].dtype)));
  if (operands[0].rank() != 1)
    return InvalidArgument("needs a vector to search, got %v", operands[0]);
  return ResultTypes{TensorType{DType::kInt64, operands[1].shape}};
}

absl::StatusOr<Tensors> RunSearch(const OpCall& call) {
  const DType dtype = OrderedDType(Promote(call.operands[0].dtype(), call.operands[1].dtype()));
  TY_ASSIGN_OR_RETURN(const Tensor sorted, call.executor.Dense(call.operands[0], dtype));
  TY_ASSIGN_OR_RETURN(const Tensor wanted, call.executor.Dense(call.operands[1], dtype));
  TY_ASSIGN_OR_RETURN(Tensor result, call.executor.Allocate(call.result_type()));
  const bool right = call.settings.Get<bool>("right");
  TY_RETURN_IF_ERROR(VisitOrdered(dtype, [&]<typename T>(T) {
    const std::span values(ElementsOf<T>(sorted), sorted.element_count());
    return ForEachItem(call.executor, result.element_count(), 50, [&](std::int64_t i) {
      const BitsOf<T> key = KeyOf(ElementsOf<T>(wanted)[i]);
      const auto comes_before = [&](T value) {
        return right ? KeyOf(value) <= key : KeyOf(value) < key;
      };
      ElementsOf<std::int64_t>(result)[i] =
          std::ranges::partition_point(values, comes_before) - values.begin();
    });
  }));
  return Tensors{std::move(result)};
}

double CostOfSearching(OperandTypes /*operands*/) { return 20; }

}  // namespace

std::vector<Op> SearchingOps() {
  return {
      {.info = {"nonzero",
                "The indices of the values that are not zero, with a row for each axis.",
                {"x"}},
       .rule = NonzeroRule,
       .run = RunNonzero,
       .runs_on_host = true},
      {.info = {"searchsorted",
                "Where each value would go in a sorted vector.",
                {"sorted", "values"},
                {Defaulted("right", false, "After equal ones.")}},
       .rule = SearchRule,
       .run = RunSearch,
       .cost_per_element = CostOfSearching,
       .runs_on_host = true},
  };
}

}  // namespace tensoryard
