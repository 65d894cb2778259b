#include "engine/cpu/shortcuts.h"

#include <algorithm>
#include <array>

#include "engine/backend/scalar_functions.h"
#include "engine/core/element_cast.h"
#include "engine/cpu/scalar_loops.h"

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
         LoadAs<double>(args.inputs[node].dtype, args.inputs[node].data, 0) == 2;
}

void SquareIfExponentIsTwo(const ExpressionArgs& args, std::span<const Instruction> instructions,
                           Instruction& power) {
  using scalar::AllFunctions;
  if (power.function != AllFunctions::NumberOf<scalar::Pow>() || IsComplex(power.dtype) ||
      !IsTwoThroughout(args, instructions, power.operands[1])) {
    return;
  }
  power.function = AllFunctions::NumberOf<scalar::Square>();
  power.operands[1] = power.operands[0];
}

// Where a function of widened operands is rounded back to their dtype, one loop does all of that.
void ComputeNarrowIfRounding(std::span<const Instruction> instructions, Instruction& rounding) {
  const DType narrow = rounding.result_dtype;
  if (rounding.function != ScalarFunction::kConvert || rounding.dtype != DType::kFloat32 ||
      !IsNarrowFloat(narrow) || rounding.operands[0] < kMaxInputs) {
    return;
  }
  Instruction direct = instructions[rounding.operands[0] - kMaxInputs];
  if (direct.dtype != DType::kFloat32 || NarrowLoopFor(direct.function, narrow) == nullptr) return;
  for (std::uint8_t& operand : direct.operands) {
    const Instruction* widening = ConversionAt(instructions, operand);
    if (widening == nullptr || widening->dtype != narrow) return;
    operand = widening->operands[0];
  }
  direct.dtype = direct.result_dtype = narrow;
  rounding = direct;
}

std::span<Instruction> WithoutUnread(std::span<Instruction> instructions) {
  std::array<bool, kMaxInputs + kMaxInstructions> is_read = {};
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
  }
  return instructions.size() > 1 ? WithoutUnread(instructions) : instructions;
}

}  // namespace tensoryard::cpu
