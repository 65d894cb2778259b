// Building expressions. evaluation.cc runs them.

#include "engine/memory/expression.h"

#include <algorithm>

#include "engine/backend/scalar_types.h"
#include "engine/core/assertion.h"

namespace tensoryard {
namespace {

// The order that all the operands of the result's own shape share, or else row-major.
AxisOrder CommonOrder(const Shape& shape, std::span<const AxisOrder* const> orders) {
  const auto differs = [&](const AxisOrder* order) { return *order != *orders[0]; };
  return orders.empty() || std::ranges::any_of(orders, differs) ? RowMajorOrder(shape) : *orders[0];
}

bool IsCostly(const Instruction& instruction) {
  return instruction.function != ScalarFunction::kConvert &&
         InfoOf(instruction.function).has(kCostly);
}

bool TestsFiniteness(ScalarFunction function) {
  using enum ScalarFunction;
  return function == kTestNan || function == kTestInf || function == kTestFinite;
}

}  // namespace

Expression::Expression(Tensor&& tensor)
    : type_(tensor.type()), order_(OrderOf(tensor.shape(), tensor.strides())) {
  inputs_.push_back(std::move(tensor));
}

std::optional<Expression> Expression::Apply(ScalarFunction function,
                                            std::span<const Expression> operands) {
  Expression applied;
  Shape& shape = applied.type_.shape = operands[0].type_.shape;
  std::array<Node, 3> nodes = {};
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const std::optional<Node> node = applied.Include(operands[i]);
    if (!node) return std::nullopt;
    nodes[i] = *node;
    if (operands[i].type_.shape != shape) shape = *BroadcastShapes(shape, operands[i].type_.shape);
  }
  const Node result = applied.EmitFunction(function, std::span(nodes).first(operands.size()));
  if (result == nodes[0]) return operands[0];
  if (std::ssize(applied.instructions_) > kMaxInstructions) return std::nullopt;
  TY_ASSERT(result == applied.result());
  applied.type_.dtype = applied.DTypeOf(result);

  absl::InlinedVector<const AxisOrder*, 3> orders;
  for (const Expression& operand : operands) {
    if (operand.order_ && operand.type_.shape == shape) orders.push_back(&*operand.order_);
  }
  applied.order_ = CommonOrder(shape, orders);
  return applied;
}

std::optional<Expression> Expression::Converted(DType dtype) const {
  if (dtype == type_.dtype) return *this;
  if (std::ssize(instructions_) == kMaxInstructions) return std::nullopt;
  Expression converted = *this;
  converted.EmitConversion(result(), dtype);
  converted.type_.dtype = dtype;
  converted.order_ = order();
  return converted;
}

Expression Expression::FirstAlong(const Shape& axes) const {
  Expression first = *this;
  for (const std::int64_t axis : axes) first.type_.shape[axis] = 1;
  for (Tensor& input : first.inputs_)
    input = input.View(first.type_.shape, input.BroadcastTo(type_.shape).strides());
  first.order_.emplace();
  for (const int axis : order()) {
    if (first.type_.shape[axis] != 1) first.order_->push_back(axis);
  }
  return first;
}

Expression Expression::Part(int axis, std::int64_t first, std::int64_t end) const {
  Expression part = *this;
  part.type_.shape[axis] = end - first;
  part.order_ = order();
  for (Tensor& input : part.inputs_) {
    const int own = axis + input.rank() - type_.rank();
    if (own >= 0 && input.shape()[own] == type_.shape[axis]) input = input.Part(own, first, end);
  }
  return part;
}

absl::StatusOr<Expression> Expression::WithInputs(
    absl::FunctionRef<absl::StatusOr<Tensor>(const Tensor&)> read) const {
  Expression same = *this;
  for (Tensor& input : same.inputs_) {
    TY_ASSIGN_OR_RETURN(input, read(input));
  }
  return same;
}

bool Expression::has_room() const {
  return std::ssize(inputs_) < kMaxInputs && std::ssize(instructions_) + 4 <= kMaxInstructions;
}

bool Expression::is_cheap() const {
  const auto is_full = [&](const Tensor& input) {
    return input.element_count() == type_.element_count();
  };
  return instructions_.size() <= 3 && std::ranges::none_of(instructions_, IsCostly) &&
         std::ranges::count_if(inputs_, is_full) <= 1;
}

double Expression::cost() const {
  double each = 0;
  for (const Instruction& instruction : instructions_)
    each += NanosecondsFor(instruction.function, instruction.dtype);
  return each * static_cast<double>(type_.element_count());
}

DType Expression::DTypeOf(Node node) const {
  return node < kMaxInputs ? inputs_[node].dtype() : instructions_[node - kMaxInputs].result_dtype;
}

Expression::Node Expression::result() const {
  return static_cast<Node>(instructions_.empty() ? 0 : kMaxInputs + instructions_.size() - 1);
}

std::optional<Expression::Node> Expression::Include(const Expression& other) {
  std::array<Node, kMaxInputs + kMaxInstructions> here;
  for (std::size_t i = 0; i < other.inputs_.size(); ++i) {
    const auto is_same = [&](const Tensor& own) { return own.IsSameViewAs(other.inputs_[i]); };
    here[i] = static_cast<Node>(std::ranges::find_if(inputs_, is_same) - inputs_.begin());
    if (here[i] == kMaxInputs) return std::nullopt;
    if (here[i] == inputs_.size()) inputs_.push_back(other.inputs_[i]);
  }
  for (std::size_t i = 0; i < other.instructions_.size(); ++i) {
    Instruction instruction = other.instructions_[i];
    for (Node& operand : instruction.operands) operand = here[operand];
    here[kMaxInputs + i] = Emit(instruction);
  }
  return here[other.result()];
}

Expression::Node Expression::Emit(const Instruction& instruction) {
  const auto* known = std::ranges::find_if(instructions_, [&](const Instruction& each) {
    return each.function == instruction.function && each.result_dtype == instruction.result_dtype &&
           std::ranges::equal(each.operands, instruction.operands);
  });
  if (known == instructions_.end()) known = &instructions_.emplace_back(instruction);
  return static_cast<Node>(kMaxInputs + (known - instructions_.begin()));
}

Expression::Node Expression::EmitConversion(Node operand, DType dtype) {
  if (DTypeOf(operand) == dtype) return operand;
  return Emit({ScalarFunction::kConvert, DTypeOf(operand), dtype, {operand, operand, operand}});
}

Expression::Node Expression::EmitFunction(ScalarFunction function, std::span<const Node> operands) {
  const ScalarInfo& info = InfoOf(function);
  std::array dtypes = {DType::kBool, DType::kBool, DType::kBool};
  std::ranges::transform(operands, dtypes.begin(), [&](Node node) { return DTypeOf(node); });
  const ScalarTypes types = *TypesFor(function, std::span(dtypes).first(operands.size()));
  if (info.has(kKeepsIntegers) && IsIntegerOrBool(types.promoted)) return operands[0];
  // Every integer is finite, which a comparison with itself says without widening it to a float.
  if (IsIntegerOrBool(dtypes[0]) && TestsFiniteness(function)) {
    const bool holds = function == ScalarFunction::kTestFinite;
    return EmitFunction(holds ? ScalarFunction::kEqual : ScalarFunction::kNotEqual,
                        std::array{operands[0], operands[0]});
  }
  if (info.has(kNegatesBools) && types.promoted == DType::kBool)
    return EmitFunction(ScalarFunction::kLogicalNot, operands);
  if (info.has(kGivesBool) && types.promoted == DType::kFloat64 && operands.size() == 2 &&
      IsIntegerOrBool(dtypes[0]) && IsIntegerOrBool(dtypes[1])) {
    return EmitComparisonAcrossSigns(function, operands[0], operands[1]);
  }

  const DType dtype = ComputeType(types.promoted);
  Instruction instruction = {
      function, dtype, info.has(kGivesBool) ? DType::kBool : ComputeType(types.result), {}};
  for (std::size_t i = 0; i < 3; ++i) {
    if (i >= operands.size()) {
      instruction.operands[i] = instruction.operands[0];
      continue;
    }
    const bool is_truth = info.has(kTakesTruths) || (operands.size() == 3 && i == 0);
    const Node operand = is_truth ? EmitConversion(operands[i], DType::kBool) : operands[i];
    instruction.operands[i] = EmitConversion(operand, dtype);
  }
  return EmitConversion(Emit(instruction), types.result);
}

Expression::Node Expression::EmitComparisonAcrossSigns(ScalarFunction function, Node a, Node b) {
  const std::array floats = {EmitConversion(a, DType::kFloat64),
                             EmitConversion(b, DType::kFloat64)};
  const std::array exact = {EmitConversion(a, DType::kUint64), EmitConversion(b, DType::kUint64)};
  const std::array is_signed = {floats[DTypeOf(a) == DType::kUint64 ? 1 : 0]};
  return EmitFunction(ScalarFunction::kWhere,
                      std::array{EmitFunction(ScalarFunction::kSignBit, is_signed),
                                 EmitFunction(function, floats), EmitFunction(function, exact)});
}

}  // namespace tensoryard
