#pragma once

#include <span>

#include "engine/backend/kernel_args.h"

namespace tensoryard::cpu {

// Gives the expression's values, bit for bit, by fewer or quicker instructions. It writes them to
// the start of `room`. One whose dtype is a narrow float has a NarrowLoopFor.
std::span<const Instruction> WithShortcuts(const ExpressionArgs& args,
                                           std::span<Instruction, kMaxInstructions> room);

}  // namespace tensoryard::cpu
