#include "engine/memory/expression.h"

#include <algorithm>

#include "engine/core/status.h"

namespace tensoryard {

bool Expression::HasRoomFor(int new_inputs) const {
  constexpr int kMostForOne = 7;  // As CompareAcrossSigns takes.
  return std::ssize(inputs_) + new_inputs <= kMaxInputs &&
         std::ssize(instructions_) + kMostForOne <= kMaxInstructions;
}

std::int64_t Expression::input_bytes() const {
  std::int64_t bytes = 0;
  for (const Tensor& input : inputs_) bytes += input.buffer()->bytes();
  return bytes;
}

DType Expression::DTypeOf(Node node) const {
  return node < kMaxInputs ? inputs_[node].dtype() : instructions_[node - kMaxInputs].result_dtype;
}

Expression::Node Expression::Input(const Tensor& tensor) {
  const auto* known =
      std::ranges::find_if(inputs_, [&](const Tensor& each) { return each.IsSameViewAs(tensor); });
  if (known == inputs_.end()) known = &inputs_.emplace_back(tensor);
  return static_cast<Node>(known - inputs_.begin());
}

Expression::Node Expression::Emit(const Instruction& instruction) {
  instructions_.push_back(instruction);
  return static_cast<Node>(kMaxInputs + instructions_.size() - 1);
}

Expression::Node Expression::Convert(Node operand, DType dtype) {
  if (DTypeOf(operand) == dtype) return operand;
  return Emit({ScalarFunction::kConvert, DTypeOf(operand), dtype, {operand, operand, operand}});
}

Expression::Node Expression::Apply(ScalarFunction function, std::span<const Node> operands) {
  const ScalarInfo& info = InfoOf(function);
  std::array dtypes = {DType::kBool, DType::kBool, DType::kBool};
  std::ranges::transform(operands, dtypes.begin(), [&](Node node) { return DTypeOf(node); });
  const ScalarTypes types = *TypesFor(function, std::span(dtypes).first(operands.size()));
  if (info.has(kKeepsIntegers) && IsIntegerOrBool(types.promoted)) return operands[0];
  if (info.has(kNegatesBools) && types.promoted == DType::kBool)
    return Apply(ScalarFunction::kLogicalNot, operands);
  if (info.has(kGivesBool) && types.promoted == DType::kFloat64 && operands.size() == 2 &&
      IsIntegerOrBool(dtypes[0]) && IsIntegerOrBool(dtypes[1])) {
    return CompareAcrossSigns(function, operands[0], operands[1]);
  }

  const DType dtype = ComputeType(types.promoted);
  needs_host_ |= IsComplex(dtype) && info.has(kComplexOnHost);
  Instruction instruction = {
      function, dtype, info.has(kGivesBool) ? DType::kBool : ComputeType(types.result), {}};
  for (std::size_t i = 0; i < 3; ++i) {
    const bool is_truth = info.has(kTakesTruths) || (operands.size() == 3 && i == 0);
    instruction.operands[i] =
        i >= operands.size()
            ? instruction.operands[0]
            : Convert(is_truth ? Convert(operands[i], DType::kBool) : operands[i], dtype);
  }
  return Convert(Emit(instruction), types.result);
}

Expression::Node Expression::CompareAcrossSigns(ScalarFunction function, Node a, Node b) {
  const std::array floats = {Convert(a, DType::kFloat64), Convert(b, DType::kFloat64)};
  const std::array exact = {Convert(a, DType::kUint64), Convert(b, DType::kUint64)};
  const std::array is_signed = {floats[DTypeOf(a) == DType::kUint64 ? 1 : 0]};
  return Apply(ScalarFunction::kWhere, std::array{Apply(ScalarFunction::kSignBit, is_signed),
                                                  Apply(function, floats), Apply(function, exact)});
}

absl::StatusOr<Tensor> Expression::Output(const Executor& executor, const TensorType& type,
                                          Spent spent) const {
  for (const Tensor& input : inputs_) {
    if (!spent || input.type() != type) continue;
    const auto copies =
        std::ranges::count_if(*spent, [&](const Tensor& each) { return each.IsSameViewAs(input); });
    if (executor.MayOverwrite(input, 1 + copies)) return input;
  }
  return executor.Allocate(type);
}

absl::StatusOr<Tensor> Expression::Evaluate(const Executor& executor, Node result,
                                            const Shape& shape, Spent spent) const {
  if (result < kMaxInputs) return inputs_[result].BroadcastTo(shape);
  if (needs_host_ && executor.placement() != Placement::kHost) {
    TY_ASSIGN_OR_RETURN(const Tensor on_host,
                        Evaluate(executor.OnHost(), result, shape, std::nullopt));
    return on_host.PlacedOn(executor.placement());
  }
  TY_ASSIGN_OR_RETURN(Tensor out,
                      Output(executor, {.dtype = DTypeOf(result), .shape = shape}, spent));
  if (out.element_count() == 0) return out;

  ElementwiseArgs args;
  args.input_count = static_cast<int>(inputs_.size());
  args.instruction_count = result - kMaxInputs + 1;
  std::copy_n(instructions_.begin(), args.instruction_count, args.instructions);
  TY_ASSIGN_OR_RETURN(args.out, executor.Data(out));
  for (int i = 0; i < args.input_count; ++i) {
    args.inputs[i].dtype = inputs_[i].dtype();
    TY_ASSIGN_OR_RETURN(args.inputs[i].data, executor.Data(inputs_[i]));
  }
  args.walk.Append({.extent = 1});
  for (int from_end = out.rank(); from_end > 0; --from_end) {
    Walk<kMaxInputs>::Axis axis = {.extent = shape[out.rank() - from_end]};
    for (int i = 0; i < args.input_count; ++i) {
      const int own = inputs_[i].rank() - from_end;
      if (own >= 0 && inputs_[i].shape()[own] != 1) axis.stride[i] = inputs_[i].strides()[own];
    }
    args.walk.Append(axis);
  }
  TY_RETURN_IF_ERROR(executor.stream().Elementwise(args));
  return out;
}

}  // namespace tensoryard
