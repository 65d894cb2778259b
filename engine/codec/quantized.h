#pragma once

#include "engine/codec/blob.h"

namespace tensoryard::codec {

// Each block of values becomes a range and codes of `code_dtype`; see backend/quantization.h.
absl::StatusOr<Tensor> EncodeQuantized(DType code_dtype, const Executor& executor,
                                       const Tensor& values, const BlobHeader& header);
absl::StatusOr<Tensor> DecodeQuantized(DType code_dtype, const Executor& executor, const Blob& blob,
                                       const TensorType& type);

}  // namespace tensoryard::codec
