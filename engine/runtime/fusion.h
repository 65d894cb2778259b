#pragma once

// A large elementwise op need not store its result if only the ops just behind it will read that,
// and they all fuse. It hands them the expression, and they compute it as they read it. So a chain
// of ops takes one pass over memory and no temporaries, and may end in a reduction or an
// assignment.

#include <span>
#include <vector>

#include "engine/runtime/op_step.h"

namespace tensoryard {

// Who reads the result of `producer`, an elementwise step. There are none unless they are all among
// the steps that follow it, and all fuse.
Readers FindReaders(const OpStep& producer, std::span<Step* const> following);

}  // namespace tensoryard
