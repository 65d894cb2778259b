#pragma once

// On Zen 4 and 5, OpenBLAS 0.3.34 sizes its blocks for its AVX-512 kernels even where
// OPENBLAS_CORETYPE forces others, which then write their operands over the stack
// (OpenMathLib/OpenBLAS#6021).

#include <string_view>

#include "absl/status/status.h"

namespace tensoryard::cpu {

// Detects such a processor by the same tests that OpenBLAS uses.
bool BlasUsesZen4Blocks();

// Fails unless the kernels are safe with those block sizes. `kernels` is a name that
// openblas_get_corename gives.
absl::Status CheckFitZen4Blocks(std::string_view kernels);

}  // namespace tensoryard::cpu
