#pragma once

#include "engine/codec/blob.h"

namespace tensoryard::codec {

// zfp alone can miss its tolerance, where neighbours differ by more than its precision. So each
// tile is decoded again and checked, and stored raw if it missed.
absl::StatusOr<Tensor> EncodeZfp(const Executor& executor, const Tensor& values,
                                 const BlobHeader& header);
absl::StatusOr<Tensor> DecodeZfp(const Executor& executor, const Blob& blob,
                                 const TensorType& type);

}  // namespace tensoryard::codec
