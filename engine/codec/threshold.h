#pragma once

// The codecs that keep only the signs of the values that reach a threshold. A kernel marks the
// values with two bits each, and the index list is made from those marks on the host, so the values
// themselves are read once.

#include "engine/codec/blob.h"

namespace tensoryard::codec {

// Rounds the threshold `t` to `dtype`, as decoding will. Fails unless that is positive and finite.
absl::StatusOr<double> ThresholdIn(DType dtype, double t);

absl::StatusOr<Tensor> EncodeBitmap(const Executor& executor, const Tensor& values,
                                    const BlobHeader& header);
absl::StatusOr<Tensor> DecodeBitmap(const Executor& executor, const Blob& blob,
                                    const TensorType& type);

absl::StatusOr<Tensor> EncodeIndexList(const Executor& executor, const Tensor& values,
                                       const BlobHeader& header);
// Encodes an index list, choosing the threshold that keeps the fraction `header.parameter` of the
// values.
absl::StatusOr<Tensor> EncodeLargestShare(const Executor& executor, const Tensor& values,
                                          const BlobHeader& header);
absl::StatusOr<Tensor> DecodeIndexList(const Executor& executor, const Blob& blob,
                                       const TensorType& type);

}  // namespace tensoryard::codec
