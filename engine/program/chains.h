#pragma once

#include "absl/functional/function_ref.h"
#include "engine/program/program.h"

namespace tensoryard::program {

// Finds the chains of elementwise ops in a block that can run as one pass, and sets each
// statement's `deferral`. Every value must still have a slot of its own. `is_captured` says whether
// a nested block reads one.
void MarkDeferrals(Block& block, absl::FunctionRef<bool(Slot)> is_captured);

}  // namespace tensoryard::program
