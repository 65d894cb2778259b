#pragma once

// Queues the kernels for quantized matrices.

#include <cuda_runtime_api.h>

#include "engine/backend/quantized_args.h"

namespace tensoryard::cuda {

cudaError_t LaunchQuantizeRows(cudaStream_t stream, const QuantizedMatrix& matrix,
                               const float* values);
cudaError_t LaunchDequantizeRows(cudaStream_t stream, const QuantizedMatrix& matrix, float* values);
cudaError_t LaunchQuantizedProduct(cudaStream_t stream, const QuantizedProductArgs& args);

}  // namespace tensoryard::cuda
