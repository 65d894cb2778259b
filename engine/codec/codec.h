#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/codec/blob.h"

namespace tensoryard::codec {

// One way to compress a tensor.
struct Codec {
  std::string_view name;
  std::uint8_t id;  // Stored in blobs: never change one.
  // A lossy codec takes real floats, and works on narrow ones as float32.
  bool lossy;
  // The name of the attribute that tunes the codec, if any. Its value reaches `encode` as
  // `header.parameter`.
  std::string_view parameter;

  // Both functions work on dense, non-empty tensors. For a lossy codec these are float32 or
  // float64.
  absl::StatusOr<Tensor> (*encode)(const Executor&, const Tensor& values, const BlobHeader& header);
  absl::StatusOr<Tensor> (*decode)(const Executor&, const Blob& blob, const TensorType& type);
};

std::span<const Codec> AllCodecs();
absl::StatusOr<const Codec*> FindCodec(std::string_view name);

// Checks a dtype and the codec's parameter without seeing any values.
absl::Status CheckSettings(const Codec& codec, DType dtype, double parameter);

// The settings must have passed CheckSettings.
absl::StatusOr<Tensor> Compress(const Executor& executor, const Codec& codec, const Tensor& values,
                                double parameter);
absl::StatusOr<Tensor> Decompress(const Executor& executor, const Tensor& bytes);

// Refuses NaN and Inf, for the codecs that cannot represent them.
absl::Status RequireFinite(const Executor& executor, const Tensor& values);

}  // namespace tensoryard::codec
