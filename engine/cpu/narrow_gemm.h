#pragma once

// The product of a large real matrix and a few vectors. BLAS would copy the large one into panels,
// which takes longer than the arithmetic; this reads it once, where it lies.

#include "engine/cpu/cpu_stream.h"

namespace tensoryard::cpu {

bool IsNarrow(const GemmArgs& args, int cores);
absl::Status NarrowGemm(CpuStream& stream, const GemmArgs& args, int cores);

}  // namespace tensoryard::cpu
