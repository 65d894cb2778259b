#pragma once

// Products of bfloat16 matrices with float32 sums. Some processors have an instruction that
// multiplies two pairs of bfloat16 in the time of one pair of float32.

#include "engine/cpu/cpu_stream.h"

namespace tensoryard::cpu {

// Whether BFloat16Gemm is quicker on this processor than converting the factors for BLAS, for a
// result of `m` by `n` sums of `k` terms.
bool IsBFloat16GemmQuick(std::int64_t m, std::int64_t n, std::int64_t k);

// Gives the right result on any processor.
absl::Status BFloat16Gemm(CpuStream& stream, const GemmArgs& args);

}  // namespace tensoryard::cpu
