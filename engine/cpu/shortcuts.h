#pragma once

#include <span>

#include "engine/backend/kernel_args.h"
#include "engine/cpu/scalar_loops.h"

namespace tensoryard::cpu {

// Rewrites the expression's instructions as fewer or faster ones that give the same bits, and puts
// them at the start of `room`.
std::span<const Instruction> WithShortcuts(const ExpressionArgs& args,
                                           std::span<Instruction, kMaxInstructions> room);

// Returns the loop for any of those instructions but a conversion.
ScalarLoop LoopForShortcut(const Instruction& instruction);

// Whether a shortcut made this a sum or a difference of three operands, for a LoopWithMultipleFor.
inline bool TakesMultiple(const Instruction& instruction) {
  const bool adds = instruction.function == ScalarFunction::kAdd ||
                    instruction.function == ScalarFunction::kSubtract;
  return adds && instruction.operands[2] != instruction.operands[0];
}

}  // namespace tensoryard::cpu
