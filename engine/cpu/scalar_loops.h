#pragma once

#include <cstdint>

#include "engine/backend/scalar_rules.h"

namespace tensoryard::cpu {

// One function over dense elements. `out` may be an operand itself. Operands beyond the function's
// arity repeat the first.
using ScalarLoop = void (*)(void* out, const void* a, const void* b, const void* c,
                            std::int64_t count);

// For a dtype that the function computes in.
ScalarLoop LoopFor(ScalarFunction function, DType dtype);
// The same for the functions that are compiled only once; null for the others.
ScalarLoop PlainLoopFor(ScalarFunction function, DType dtype);

}  // namespace tensoryard::cpu
