#pragma once

// A large elementwise op need not store its result if only the next few ops in the queue will read
// it, and they all fuse. It hands them the expression, and they compute it as they read it. So a
// chain of ops takes one pass over memory and no temporaries, and may end in a reduction or an
// assignment.

#include <span>
#include <vector>

#include "engine/runtime/op_step.h"

namespace tensoryard {

// Returns the steps that read the result of `producer`, an elementwise step. Returns none unless
// every reader is in `following` and fuses.
Readers FindReaders(const OpStep& producer, std::span<Step* const> following);

}  // namespace tensoryard
