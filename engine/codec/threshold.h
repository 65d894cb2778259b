#pragma once

// The codecs that send only signs. A kernel marks the values with two bits each, and the index list
// is made from those marks on the host, so the values themselves are read once.

#include "engine/codec/blob.h"

namespace tensoryard::codec {

// `t` rounded to `dtype`, which is what decodes. Fails if that is not positive and finite.
absl::StatusOr<double> ThresholdIn(DType dtype, double t);

absl::StatusOr<Tensor> EncodeBitmap(const Executor& executor, const Tensor& values,
                                    const BlobHeader& header);
absl::StatusOr<Tensor> DecodeBitmap(const Executor& executor, const Blob& blob,
                                    const TensorType& type);

absl::StatusOr<Tensor> EncodeIndexList(const Executor& executor, const Tensor& values,
                                       const BlobHeader& header);
// An index list whose threshold sends the share of values in `header.parameter`.
absl::StatusOr<Tensor> EncodeLargestShare(const Executor& executor, const Tensor& values,
                                          const BlobHeader& header);
absl::StatusOr<Tensor> DecodeIndexList(const Executor& executor, const Blob& blob,
                                       const TensorType& type);

}  // namespace tensoryard::codec
