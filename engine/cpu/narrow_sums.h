#pragma once

// Sums of bools and narrow integers, which read them as they are. To widen each term first would
// take several times as long as to add it.

#include <optional>

#include "engine/cpu/reduce_loops.h"

namespace tensoryard::cpu {

// If the reduction is an exact sum of such terms, returns the terms without their last conversion.
std::optional<ExpressionArgs> UnwidenedTerms(const ReduceArgs& args);

// Returns the loops that add terms of the `narrow` dtype to the States of a sum of `wide` terms.
ReduceLoops NarrowSumLoops(DType wide, DType narrow);

}  // namespace tensoryard::cpu
