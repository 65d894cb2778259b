#pragma once

#include "engine/codec/blob.h"
#include "engine/codec/compressor.h"

namespace tensoryard::codec {

absl::StatusOr<Tensor> EncodeRaw(const Executor& executor, const Tensor& values,
                                 const BlobHeader& header);
absl::StatusOr<Tensor> DecodeRaw(const Executor& executor, const Blob& blob,
                                 const TensorType& type);

// Splits each piece into byte planes, so that exponents compress and noisy mantissas are stored
// raw.
absl::StatusOr<Tensor> EncodeLossless(Compressor compressor, const Executor& executor,
                                      const Tensor& values, const BlobHeader& header);
absl::StatusOr<Tensor> DecodeLossless(Compressor compressor, const Executor& executor,
                                      const Blob& blob, const TensorType& type);

}  // namespace tensoryard::codec
