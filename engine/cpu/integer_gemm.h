#pragma once

#include "engine/cpu/cpu_stream.h"

namespace tensoryard::cpu {

// Multiplies matrices of 64-bit integers, which BLAS cannot. The sums wrap on overflow.
absl::Status IntegerGemm(CpuStream& stream, const GemmArgs& args);

}  // namespace tensoryard::cpu
