#pragma once

// Queues our own kernels. This header and the .cu files stay free of Abseil, for nvcc's sake.

#include <cuda_runtime_api.h>

#include <cstdint>
#include <span>

#include "engine/backend/kernel_args.h"
#include "engine/cuda/reduction_kernel.h"

namespace tensoryard::cuda {

// Copies a few bytes from the host by passing them as the kernel's arguments.
cudaError_t LaunchInlineCopy(cudaStream_t stream, void* to, const void* from, std::int64_t bytes);
cudaError_t LaunchCopy(cudaStream_t stream, const CopyArgs& args);
// Whether the conversion has a vectorized kernel. Those between float32 and another float do, since
// they matter most for speed.
inline bool HasPackedConversion(const ConvertArgs& args) {
  return IsRealFloat(args.from_dtype) && IsRealFloat(args.to_dtype) &&
         (args.from_dtype == DType::kFloat32) != (args.to_dtype == DType::kFloat32);
}
cudaError_t LaunchConvert(cudaStream_t stream, const ConvertArgs& args);
// Whether LaunchElementwise has a kernel for just this expression, and so need not interpret it.
bool IsPlainArithmetic(const ElementwiseArgs& args);
cudaError_t LaunchElementwise(cudaStream_t stream, const ElementwiseArgs& args);

inline ExpressionArgs DenseValues(DType dtype, const void* data, std::int64_t count) {
  ExpressionArgs values;
  values.input_count = 1;
  values.instruction_count = 0;
  values.inputs[0] = {.dtype = dtype, .data = data};
  values.walk.Append({.extent = count, .stride = {1}});
  return values;
}

// These read `pass.input`. A scan's results have the type of its terms, and may overwrite them.
cudaError_t LaunchReduce(cudaStream_t stream, const ReducePass& pass);
cudaError_t LaunchScan(cudaStream_t stream, const ReducePass& pass);

// The kernels below compute the products that cuBLAS lacks: narrow or mixed input, integers, very
// long sums, and several vectors with the bits that each has alone.
//
// These return the scratch memory for one vector's partial sums, which is 16 MiB at most.
std::int64_t ProductScratchBytes(const DotArgs& args);
std::int64_t ProductScratchBytes(const GemvArgs& args);
cudaError_t LaunchDot(cudaStream_t stream, const DotArgs& args, void* scratch);
// The most vectors of one launch. One block then has a warp for each.
inline constexpr int kMostSharedVectors = 8;
// The products, up to kMostSharedVectors, differ only in `x` and `y`.
cudaError_t LaunchGemv(cudaStream_t stream, std::span<const GemvArgs* const> products,
                       void* scratch);
// The factors have the accumulator's dtype.
cudaError_t LaunchDirectGemm(cudaStream_t stream, const GemmArgs& args);

// Raises `*bits`, 8 bytes, to the bit pattern of the largest magnitude.
cudaError_t LaunchMaxMagnitude(cudaStream_t stream, const Reals& values, void* bits);
// Adds to a Histogram.
cudaError_t LaunchCountMagnitudes(cudaStream_t stream, const HistogramArgs& args, void* histogram);

cudaError_t LaunchQuantize(cudaStream_t stream, const QuantizeArgs& args);
cudaError_t LaunchDequantize(cudaStream_t stream, const QuantizeArgs& args);
cudaError_t LaunchMarkThreshold(cudaStream_t stream, const ThresholdArgs& args);
cudaError_t LaunchExpandThreshold(cudaStream_t stream, const ThresholdArgs& args);

}  // namespace tensoryard::cuda
