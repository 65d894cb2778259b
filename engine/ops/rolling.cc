// Shifting a tensor in a circle.

#include <algorithm>

#include "engine/core/status.h"
#include "engine/ops/op.h"

namespace tensoryard {
namespace {

struct AxisShift {
  int axis;
  std::int64_t by;  // From 1 to just under the axis's length.
};

absl::StatusOr<ResultTypes> RollRule(OperandTypes operands, const Settings& settings) {
  const std::size_t shifts = settings.Get<IntList>("shifts").size();
  const auto* axes = settings.Find<IntList>("axes");
  if (shifts != 1 && (axes == nullptr || shifts != axes->size()))
    return InvalidArgument("needs one shift, or one for each axis, got %d", shifts);
  if (axes == nullptr) return ResultTypes{operands[0]};
  if (std::ssize(*axes) > kMaxRank)
    return InvalidArgument("takes at most %d axes, got %d", kMaxRank, axes->size());
  for (const std::int64_t axis : *axes)
    TY_RETURN_IF_ERROR(NormalizeAxis(axis, operands[0].rank()).status());
  return ResultTypes{operands[0]};
}

// The axes that move. An axis that is named more than once gets the sum of its shifts.
std::vector<AxisShift> MovingAxes(const Shape& shape, const IntList& axes, const IntList& shifts) {
  Shape totals(shape.size(), 0);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const int axis = *NormalizeAxis(axes[i], static_cast<int>(shape.size()));
    const std::int64_t shift = shifts[shifts.size() == 1 ? 0 : i] % shape[axis];
    totals[axis] = (totals[axis] + shift + (shift < 0 ? shape[axis] : 0)) % shape[axis];
  }
  std::vector<AxisShift> moving;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (totals[axis] != 0) moving.push_back({axis, totals[axis]});
  }
  return moving;
}

// Each axis cuts the tensor in two, and the two parts change places.
absl::Status AssignRolled(const Executor& executor, const Tensor& to, const Tensor& from,
                          std::span<const AxisShift> shifts) {
  if (shifts.empty()) return executor.Assign(to, from);
  const auto [axis, by] = shifts.front();
  const std::int64_t length = to.shape()[axis];
  TY_RETURN_IF_ERROR(AssignRolled(executor, to.Part(axis, 0, by),
                                  from.Part(axis, length - by, length), shifts.subspan(1)));
  return AssignRolled(executor, to.Part(axis, by, length), from.Part(axis, 0, length - by),
                      shifts.subspan(1));
}

absl::StatusOr<Tensors> RunRoll(const OpCall& call) {
  // Each further axis would double the number of copies in a pass.
  constexpr std::size_t kAxesInAPass = 4;
  const Executor& executor = call.executor;
  Tensor x = call.operands[0];
  if (x.element_count() == 0) return Tensors{x};
  const auto* axes = call.settings.Find<IntList>("axes");
  if (axes == nullptr) {
    TY_ASSIGN_OR_RETURN(x, x.is_dense() ? x : executor.Copy(x, x.dtype()));
    x = x.Reshaped({x.element_count()});
  }
  const std::vector<AxisShift> shifts = MovingAxes(x.shape(), axes == nullptr ? IntList{0} : *axes,
                                                   call.settings.Get<IntList>("shifts"));
  for (std::size_t first = 0; first < shifts.size(); first += kAxesInAPass) {
    TY_ASSIGN_OR_RETURN(const Tensor memory, executor.Allocate(x.type()));
    Tensor rolled = memory.View(x.shape(), StridesInOrder(x.shape(), Expression(x).order()));
    const auto some =
        std::span(shifts).subspan(first, std::min(kAxesInAPass, shifts.size() - first));
    TY_RETURN_IF_ERROR(AssignRolled(executor, rolled, x, some));
    x = std::move(rolled);
  }
  return Tensors{axes == nullptr ? x.Reshaped(call.result_type().shape) : x};
}

}  // namespace

std::vector<Op> RollingOps() {
  return {
      {.info = {"roll",
                "x shifted in a circle.",
                {"x"},
                {Required("shifts", AttributeType::kIntList, "One, or one for each axis."),
                 Optional("axes", AttributeType::kIntList, "By default x is taken flat.")}},
       .rule = RollRule,
       .run = RunRoll,
       .pages = true,
       .family = "roll"},
  };
}

}  // namespace tensoryard
