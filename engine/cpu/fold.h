#pragma once

// The innermost loop of a reduction over adjacent terms, with its running totals in registers.

#include <cstdint>

#include "engine/backend/scalar_rules.h"

namespace tensoryard::cpu {

// The same on every processor, and so is the order of the terms.
inline constexpr std::int64_t kFoldLineBytes = 256;

// Combines one or more dense lines, lane by lane, into one line at `out`.
using Fold = void (*)(void* out, const void* terms, std::int64_t lines);

// For one of the Reducers and a dtype that it computes in. Null for complex numbers.
Fold FoldFor(ScalarFunction function, DType dtype);

}  // namespace tensoryard::cpu
