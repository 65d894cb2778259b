#pragma once

#include "engine/cpu/reduce_loops.h"

namespace tensoryard::cpu {

// Writes the first `lanes` of `totals` to the states of a PartialTotals, from number `first` on.
void SaveStates(const ReduceLoops& loops, const Totals& totals, std::int64_t first,
                std::int64_t lanes, void* states);

}  // namespace tensoryard::cpu
