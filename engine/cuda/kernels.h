#pragma once

// Queues our own kernels. This header and the .cu files stay free of Abseil, for nvcc's sake.

#include <cuda_runtime_api.h>

#include <cstdint>

#include "engine/backend/kernel_args.h"

namespace tensoryard::cuda {

cudaError_t LaunchCopy(cudaStream_t stream, const CopyArgs& args);
// The pairs that matter most for speed: between float32 and another float.
inline bool HasPackedConversion(const ConvertArgs& args) {
  return IsRealFloat(args.from_dtype) && IsRealFloat(args.to_dtype) &&
         (args.from_dtype == DType::kFloat32) != (args.to_dtype == DType::kFloat32);
}
cudaError_t LaunchConvert(cudaStream_t stream, const ConvertArgs& args);
// From element `first` on.
cudaError_t LaunchElementwise(cudaStream_t stream, const ElementwiseArgs& args, std::int64_t first);

// One level of a reduction's tree. It turns dense (outer, length, inner) terms or reducer States
// into (outer, ways, inner) States, or with one way into the reducer's results.
struct ReducePass {
  Reduction reduction;
  Finishing finishing;
  double term_count;  // For each result, over all the passes.
  DType term_dtype;
  DType input_dtype;  // Terms are converted from this as they are read.
  bool reads_states;
  std::int64_t outer;
  std::int64_t length;
  std::int64_t inner;
  std::int64_t ways;
  const void* input;
  void* out;
};
cudaError_t LaunchReduce(cudaStream_t stream, const ReducePass& pass);

// For the products that cuBLAS lacks: narrow or mixed input, and integers.
inline constexpr std::int64_t kProductScratchBytes = 16 * kMiB;
cudaError_t LaunchDot(cudaStream_t stream, const DotArgs& args, void* scratch);
cudaError_t LaunchGemv(cudaStream_t stream, const GemvArgs& args, void* scratch);
cudaError_t LaunchIntegerGemm(cudaStream_t stream, const GemmArgs& args);

// Fills the dense n by n `to` with one triangle of `from`, and zeros. They may be the same matrix.
struct TriangleArgs {
  DType dtype;
  std::int64_t n;
  bool lower;
  void* to;
  const void* from;
  std::int64_t leading;  // Of `from`.
};
cudaError_t LaunchCopyTriangle(cudaStream_t stream, const TriangleArgs& args);
// Of dense n by n matrices.
cudaError_t LaunchAdjoints(cudaStream_t stream, DType dtype, std::int64_t batch, std::int64_t n,
                           void* to, const void* from);

// Sets the flaw of each of `batch` dense matrices in which some element is not as it should be.
struct ProductCheck {
  DType dtype;
  std::int64_t batch;
  const void* products;
  double tolerance;
  int* flaws;
};
cudaError_t LaunchCheckIdentities(cudaStream_t stream, const ProductCheck& check, std::int64_t n);
// The products should be the first `n` columns of `u`, times the descending `s`. Their errors, and
// the perturbation, are measured against the largest of `s`.
struct ScaledColumns {
  std::int64_t n;
  GemmOperand u;
  const void* s;
  double perturbation;
};
cudaError_t LaunchCheckScaledColumns(cudaStream_t stream, const ProductCheck& check,
                                     const ScaledColumns& columns);

// Raises `*bits`, 8 bytes, to the bit pattern of the largest magnitude.
cudaError_t LaunchMaxMagnitude(cudaStream_t stream, const Reals& values, void* bits);
// Adds to this many Histograms, among which threads spread to contend less.
inline constexpr std::int64_t kHistogramCopies = 32;
cudaError_t LaunchCountMagnitudes(cudaStream_t stream, const HistogramArgs& args, void* histograms);

cudaError_t LaunchQuantize(cudaStream_t stream, const QuantizeArgs& args);
cudaError_t LaunchDequantize(cudaStream_t stream, const QuantizeArgs& args);
cudaError_t LaunchMarkThreshold(cudaStream_t stream, const ThresholdArgs& args);
cudaError_t LaunchExpandThreshold(cudaStream_t stream, const ThresholdArgs& args);

}  // namespace tensoryard::cuda
