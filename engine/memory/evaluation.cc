// Running expressions.

#include <algorithm>
#include <cstring>

#include "engine/core/assertion.h"
#include "engine/core/status.h"
#include "engine/memory/expression.h"
#include "engine/memory/paged_passes.h"

namespace tensoryard {

bool Expression::Excludes(const Expression& operand, const Streams& streams) const {
  if (operand.tensor() != nullptr) return false;
  if (operand.type_.element_count() != type_.element_count()) return true;
  if (placement() == Placement::kHost) return false;
  // The two devices round some functions differently, so no step may move from one to the other.
  if (operand.placement() == Placement::kHost) return true;
  // A pass needs all of its tensors on the accelerator at once.
  std::int64_t bytes = type_.byte_size();
  for (const Tensor& input : inputs_) bytes += std::min(input.byte_size(), input.buffer()->bytes());
  return bytes > std::min(streams.accelerator_device()->budget().limit(),
                          streams.host().account().memory(Placement::kAccelerator).limit()) /
                     2;
}

absl::StatusOr<Expression> Expression::Join(Streams& streams, ScalarFunction function,
                                            std::span<Expression> operands) {
  while (true) {
    std::optional<Expression> joined = Apply(function, operands);
    const auto apart = std::ranges::find_if(operands, [&](const Expression& operand) {
      return joined ? joined->Excludes(operand, streams) : operand.tensor() == nullptr;
    });
    if (joined && apart == operands.end()) return *std::move(joined);
    TY_ASSERT(apart != operands.end());
    joined.reset();
    TY_RETURN_IF_ERROR(apart->Settle(streams));
    streams.Unpin();
  }
}

absl::StatusOr<Expression> Expression::JoinConversion(Streams& streams, DType dtype) {
  std::optional<Expression> converted = Converted(dtype);
  if (converted) return *std::move(converted);
  TY_RETURN_IF_ERROR(Settle(streams));
  return JoinConversion(streams, dtype);
}

absl::StatusOr<Tensor> Expression::Output(const Executor& executor,
                                          std::optional<std::span<const Expression>> spent) const {
  const AxisOrder axes = order();
  Strides strides = StridesInOrder(type_.shape, axes);
  for (const Tensor& input : inputs_) {
    const auto lies_alike = [&](int axis) { return input.strides()[axis] == strides[axis]; };
    if (!spent || input.type() != type_ || !std::ranges::all_of(axes, lies_alike)) continue;
    const auto is_same = [&](const Tensor& other) { return other.IsSameViewAs(input); };
    std::int64_t holders = 1;
    for (const Expression& each : *spent) holders += std::ranges::count_if(each.inputs_, is_same);
    if (executor.MayOverwrite(input, holders)) return input;
  }
  absl::StatusOr<Tensor> out = executor.Allocate(type_);
  if (out.ok() && out->strides() != strides) out = out->View(type_.shape, std::move(strides));
  return out;
}

absl::StatusOr<Tensor> Expression::Evaluate(
    const Executor& executor, std::optional<std::span<const Expression>> spent) const {
  if (instructions_.empty()) return inputs_[0];
  if (instructions_.size() == 1 && instructions_[0].function == ScalarFunction::kConvert &&
      inputs_[0].is_dense()) {
    return executor.Copy(inputs_[0], dtype());
  }
  absl::StatusOr<Tensor> out = Output(executor, spent);
  if (!out.ok() || out->element_count() == 0) return out;
  if (is_paged()) {
    TY_RETURN_IF_ERROR(EvaluateInto(executor, *out));
    return out;
  }
  ElementwiseArgs args;
  TY_RETURN_IF_ERROR(Describe(executor, type_.shape, order(), args));
  TY_ASSIGN_OR_RETURN(args.out, executor.Data(*out));
  TY_RETURN_IF_ERROR(executor.stream().Elementwise(args));
  return out;
}

absl::Status Expression::Settle(Streams& streams) {
  if (instructions_.empty()) return absl::OkStatus();
  TY_ASSIGN_OR_RETURN(const Executor executor, Executor::Create(streams, placement()));
  TY_ASSIGN_OR_RETURN(Tensor result, Evaluate(executor, std::span<const Expression>()));
  *this = Expression(std::move(result));
  return absl::OkStatus();
}

absl::Status Expression::EvaluateInto(const Executor& executor, const Tensor& to) const {
  TY_ASSERT(to.dtype() == dtype());
  if (to.element_count() == 0) return absl::OkStatus();
  if (instructions_.empty()) {
    TY_ASSIGN_OR_RETURN(const Tensor values, Evaluate(executor));
    return executor.Assign(to, values.BroadcastTo(to.shape()));
  }
  if (is_paged()) {
    return FillFromPaged(executor, *this, to, [&](const Expression& part, const Tensor& its_place) {
      return part.EvaluateInto(executor, its_place);
    });
  }
  const AxisOrder axes = OrderOf(to.shape(), to.strides()).value_or(RowMajorOrder(to.shape()));
  ElementwiseArgs args;
  TY_RETURN_IF_ERROR(Describe(executor, to.shape(), axes, args));
  TY_ASSIGN_OR_RETURN(args.out, executor.Data(to));
  for (const int axis : axes) args.out_walk.Append({to.shape()[axis], {to.strides()[axis]}});
  if (args.out_walk.rank == 1 && args.out_walk.inner().stride[0] == 1) args.out_walk.rank = 0;
  return executor.stream().Elementwise(args);
}

absl::Status Expression::Describe(const Executor& executor, const Shape& shape,
                                  const AxisOrder& axes, ExpressionArgs& args) const {
  TY_ASSERT(std::ssize(inputs_) <= kMaxInputs && std::ssize(instructions_) <= kMaxInstructions);
  args.input_count = static_cast<int>(inputs_.size());
  args.instruction_count = static_cast<int>(instructions_.size());
  std::ranges::copy(instructions_, args.instructions);
  for (int i = 0; i < args.input_count; ++i) {
    args.inputs[i].dtype = inputs_[i].dtype();
    // A scalar travels in the kernel's arguments, which spares it an allocation and a copy.
    if (executor.placement() != Placement::kHost && !instructions_.empty() &&
        inputs_[i].element_count() == 1 && inputs_[i].host_data() != nullptr) {
      args.inputs[i].data = nullptr;
      std::memcpy(args.inputs[i].value, inputs_[i].host_data(), inputs_[i].byte_size());
      continue;
    }
    TY_ASSIGN_OR_RETURN(args.inputs[i].data, executor.Data(inputs_[i]));
  }
  args.walk.Append({.extent = 1});
  for (const int axis : axes) {
    Walk<kMaxInputs>::Axis step = {.extent = shape[axis]};
    for (int i = 0; i < args.input_count; ++i) {
      const int own = axis + inputs_[i].rank() - static_cast<int>(shape.size());
      if (own < 0 || inputs_[i].shape()[own] == 1) continue;
      TY_ASSERT(inputs_[i].shape()[own] == step.extent);
      step.stride[i] = inputs_[i].strides()[own];
    }
    args.walk.Append(step);
  }
  return absl::OkStatus();
}

}  // namespace tensoryard
