#pragma once

#include <cstdint>

#include "engine/backend/kernel_args.h"
#include "engine/cpu/reduce_loops.h"

namespace tensoryard::cpu {

// Adds dense rows of terms to the States of their columns, and writes each total so far, in the
// reducer's own result type. With `starts`, the States begin as the identity.
using ScanLoop = void (*)(Totals& states, bool starts, std::int64_t rows, std::int64_t columns,
                          const void* terms, void* results);

// The reducer must be one that is scanned.
ScanLoop ScanLoopFor(Reduction reduction, DType term_dtype);

}  // namespace tensoryard::cpu
