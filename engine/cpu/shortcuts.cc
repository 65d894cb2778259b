#include "engine/cpu/shortcuts.h"

#include <algorithm>
#include <array>
#include <optional>

#include "engine/core/element_cast.h"

namespace tensoryard::cpu {
namespace {

// Null if the node is an input, or is not a conversion.
const Instruction* ConversionAt(std::span<const Instruction> instructions, int node) {
  if (node < kMaxInputs) return nullptr;
  const Instruction& instruction = instructions[node - kMaxInputs];
  return instruction.function == ScalarFunction::kConvert ? &instruction : nullptr;
}

bool IsTwoThroughout(const ExpressionArgs& args, std::span<const Instruction> instructions,
                     int node) {
  // Every dtype but bool holds the number 2.
  while (const Instruction* conversion = ConversionAt(instructions, node)) {
    if (conversion->result_dtype == DType::kBool) return false;
    node = conversion->operands[0];
  }
  return node < kMaxInputs &&
         std::all_of(
             args.walk.axes, args.walk.axes + args.walk.rank,
             [&](const auto& axis) { return axis.stride[node] == 0; }) &&
         LoadAs<Complex<double>>(args.inputs[node].dtype, args.inputs[node].data, 0) ==
             Complex<double>{2, 0};
}

void SquareIfExponentIsTwo(const ExpressionArgs& args, std::span<const Instruction> instructions,
                           Instruction& power) {
  if (power.function != ScalarFunction::kPow ||
      !IsTwoThroughout(args, instructions, power.operands[1])) {
    return;
  }
  power.function = ScalarFunction::kSquare;
  power.operands[1] = power.operands[0];
}

// If every operand of `wide` is converted from `narrow`, replaces `last` with the same function of
// the unconverted values.
void ReplaceIfAllWidened(std::span<const Instruction> instructions, Instruction wide, DType narrow,
                         Instruction& last) {
  for (std::uint8_t& operand : wide.operands) {
    const Instruction* widening = ConversionAt(instructions, operand);
    if (widening == nullptr || widening->dtype != narrow) return;
    operand = widening->operands[0];
  }
  wide.dtype = wide.result_dtype = narrow;
  last = wide;
}

// Where a function of widened operands is rounded back to their dtype, one loop does all of that.
void ComputeNarrowIfRounding(std::span<const Instruction> instructions, Instruction& rounding) {
  const DType narrow = rounding.result_dtype;
  if (rounding.function != ScalarFunction::kConvert || rounding.dtype != DType::kFloat32 ||
      !IsNarrowFloat(narrow) || rounding.operands[0] < kMaxInputs) {
    return;
  }
  const Instruction& wide = instructions[rounding.operands[0] - kMaxInputs];
  if (wide.dtype == DType::kFloat32 && NarrowLoopFor(wide.function, narrow) != nullptr)
    ReplaceIfAllWidened(instructions, wide, narrow, rounding);
}

// Likewise, logic on bools needs no passes that first make each 0 or 1, and then a bool again.
void ComputeOnBoolsIfLogic(std::span<const Instruction> instructions, Instruction& last) {
  if (last.dtype != DType::kUint8 || last.result_dtype != DType::kBool) return;
  const bool narrows = last.function == ScalarFunction::kConvert && last.operands[0] >= kMaxInputs;
  const Instruction& wide = narrows ? instructions[last.operands[0] - kMaxInputs] : last;
  if (wide.dtype == DType::kUint8 && BoolLoopFor(wide.function) != nullptr)
    ReplaceIfAllWidened(instructions, wide, DType::kBool, last);
}

// `where(x > y, ...)` and `x * (x > y)` take their bools in the dtype of x, so the comparison can
// give them in that.
void CompareWideIfWidening(std::span<const Instruction> instructions, Instruction& widening) {
  if (widening.function != ScalarFunction::kConvert || widening.dtype != DType::kBool ||
      widening.operands[0] < kMaxInputs) {
    return;
  }
  Instruction direct = instructions[widening.operands[0] - kMaxInputs];
  if (direct.function == ScalarFunction::kConvert || direct.dtype != widening.result_dtype ||
      WideFlagLoopFor(direct.function, direct.dtype) == nullptr) {
    return;
  }
  direct.result_dtype = direct.dtype;
  widening = direct;
}

// Has an entry for each input and each instruction.
using NodeFlags = std::array<bool, kMaxInputs + kMaxInstructions>;

// Marks the nodes that change along any of these axes of the walk.
NodeFlags VaryingAlong(std::span<const Walk<kMaxInputs>::Axis> axes, int input_count,
                       std::span<const Instruction> instructions) {
  NodeFlags varies = {};
  for (int i = 0; i < input_count; ++i)
    varies[i] = std::ranges::any_of(axes, [&](const auto& axis) { return axis.stride[i] != 0; });
  for (std::size_t i = 0; i < instructions.size(); ++i) {
    const auto [a, b, c] = instructions[i].operands;
    varies[kMaxInputs + i] = varies[a] || varies[b] || varies[c];
  }
  return varies;
}

// The step of most solvers, y + alpha * x, then takes one loop and stores no product.
void JoinMultiples(const NodeFlags& varies, const NodeFlags& varies_in_row,
                   std::span<Instruction> instructions) {
  // For a node that is a product with a scalar, which of its operands that is.
  const auto factor_of = [&](int node) -> std::optional<int> {
    if (node < kMaxInputs) return std::nullopt;
    const Instruction& product = instructions[node - kMaxInputs];
    const int factor = varies[product.operands[0]] ? 1 : 0;
    const bool is_plain =
        product.function == ScalarFunction::kMultiply && !IsNarrowFloat(product.dtype);
    return is_plain && !varies[product.operands[factor]] ? std::optional(factor) : std::nullopt;
  };
  for (Instruction& sum : instructions) {
    auto [a, b, c] = sum.operands;
    if (!varies_in_row[a] || !varies_in_row[b]) continue;
    if (sum.function == ScalarFunction::kAdd && !factor_of(b)) std::swap(a, b);
    const std::optional<int> factor = factor_of(b);
    if (!factor || LoopWithMultipleFor(sum.function, sum.dtype) == nullptr) continue;
    const Instruction& product = instructions[b - kMaxInputs];
    if (product.operands[1 - *factor] == a) continue;
    sum.operands[0] = a;
    sum.operands[1] = product.operands[*factor];
    sum.operands[2] = product.operands[1 - *factor];
  }
}

// A loop can take its second operand as one value for a whole row, but not its first.
void PutUniformOperandsSecond(const NodeFlags& varies_in_row, std::span<Instruction> instructions) {
  for (Instruction& instruction : instructions) {
    auto& [a, b, c] = instruction.operands;
    const bool commutes = instruction.function == ScalarFunction::kAdd ||
                          instruction.function == ScalarFunction::kMultiply;
    if (!commutes || IsComplex(instruction.dtype) || varies_in_row[a] || !varies_in_row[b])
      continue;
    std::swap(a, b);
    c = a;
  }
}

std::span<Instruction> WithoutUnread(std::span<Instruction> instructions) {
  NodeFlags is_read = {};
  is_read[kMaxInputs + instructions.size() - 1] = true;
  for (std::size_t i = instructions.size(); i-- > 0;) {
    for (const int operand : instructions[i].operands) is_read[operand] |= is_read[kMaxInputs + i];
  }
  std::array<std::uint8_t, kMaxInstructions> new_nodes = {};
  std::size_t kept = 0;
  for (std::size_t i = 0; i < instructions.size(); ++i) {
    if (!is_read[kMaxInputs + i]) continue;
    for (std::uint8_t& operand : instructions[i].operands) {
      if (operand >= kMaxInputs) operand = new_nodes[operand - kMaxInputs];
    }
    new_nodes[i] = static_cast<std::uint8_t>(kMaxInputs + kept);
    instructions[kept++] = instructions[i];
  }
  return instructions.first(kept);
}

}  // namespace

std::span<const Instruction> WithShortcuts(const ExpressionArgs& args,
                                           std::span<Instruction, kMaxInstructions> room) {
  const std::span<Instruction> instructions = room.first(args.instruction_count);
  std::copy_n(args.instructions, args.instruction_count, instructions.begin());
  for (Instruction& instruction : instructions) {
    SquareIfExponentIsTwo(args, instructions, instruction);
    ComputeNarrowIfRounding(instructions, instruction);
    ComputeOnBoolsIfLogic(instructions, instruction);
    CompareWideIfWidening(instructions, instruction);
  }
  const NodeFlags varies_in_row =
      VaryingAlong({&args.walk.inner(), 1}, args.input_count, instructions);
  PutUniformOperandsSecond(varies_in_row, instructions);
  if (instructions.size() <= 1) return instructions;
  const NodeFlags varies =
      VaryingAlong(std::span(args.walk.axes, args.walk.rank), args.input_count, instructions);
  JoinMultiples(varies, varies_in_row, instructions);
  return WithoutUnread(instructions);
}

ScalarLoop LoopForShortcut(const Instruction& instruction) {
  const ScalarFunction function = instruction.function;
  const DType dtype = instruction.dtype;
  if (dtype == DType::kBool) return BoolLoopFor(function);
  if (TakesMultiple(instruction)) return LoopWithMultipleFor(function, dtype);
  if (IsNarrowFloat(dtype)) return NarrowLoopFor(function, dtype);
  const bool has_wide_flags = InfoOf(function).has(kGivesBool) && instruction.result_dtype == dtype;
  return has_wide_flags ? WideFlagLoopFor(function, dtype) : LoopFor(function, dtype);
}

}  // namespace tensoryard::cpu
