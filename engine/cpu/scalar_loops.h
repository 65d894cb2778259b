#pragma once

#include <cstdint>

#include "engine/backend/scalar_rules.h"

namespace tensoryard::cpu {

// A loop of one function over dense elements. `out` may be one of the operands. Operands beyond the
// function's arity repeat the first.
using ScalarLoop = void (*)(void* out, const void* a, const void* b, const void* c,
                            std::int64_t count);

// Returns the function's loop. `dtype` must be one that the function computes in.
ScalarLoop LoopFor(ScalarFunction function, DType dtype);

// Like LoopFor, for a `b` of one element that goes with every `a`. Null for most functions.
ScalarLoop LoopWithOneFor(ScalarFunction function, DType dtype);
// LoopWithOneFor takes floor_divide and remainder from here. Null except for integers.
ScalarLoop LoopWithOneDivisorFor(ScalarFunction function, DType dtype);

// For adding or subtracting in float32 or float64: gives function(a, b * c), for a `b` of one
// element, with the product rounded first. Otherwise null.
ScalarLoop LoopWithMultipleFor(ScalarFunction function, DType dtype);

// For a function that gives bools: gives 1 or 0 in `dtype` instead. Null for other functions, and
// for dtypes that are narrow, unsigned or complex.
ScalarLoop WideFlagLoopFor(ScalarFunction function, DType dtype);

// For float16 or bfloat16: gives what converting to float32 and back around LoopFor would. Null for
// most functions.
ScalarLoop NarrowLoopFor(ScalarFunction function, DType dtype);

// For the functions that are logic on bools: reads any byte but 0 as true, and gives 0 or 1.
// Otherwise null.
ScalarLoop BoolLoopFor(ScalarFunction function);

// LoopFor has the compiler vectorize the cheap functions, and takes the others from these. The
// first two return null for a function that they lack. PlainLoopFor has them all, without vectors.
ScalarLoop RealLoopFor(ScalarFunction function, DType dtype);
ScalarLoop ComplexLoopFor(ScalarFunction function, DType dtype);
ScalarLoop PlainLoopFor(ScalarFunction function, DType dtype);

}  // namespace tensoryard::cpu
