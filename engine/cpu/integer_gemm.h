#pragma once

#include "engine/cpu/cpu_stream.h"

namespace tensoryard::cpu {

// The product of 64-bit integers, which BLAS lacks. It wraps.
absl::Status IntegerGemm(CpuStream& stream, const GemmArgs& args);

}  // namespace tensoryard::cpu
