#pragma once

#include "engine/program/program.h"

namespace tensoryard::program {

// Checks that each slot is defined once and before it is read, and that every statement has as many
// operands, parameters and results as its kind needs. Then finds what does not depend on types:
// each value's last use, the slots that values can share, and the ops that can fuse.
absl::Status AssignSlots(Program& program);

}  // namespace tensoryard::program
