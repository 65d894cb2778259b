#pragma once

// A payload of independent pieces, coded on all cores: a table of their sizes, then the pieces.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "engine/codec/blob.h"

namespace tensoryard::codec {

// One thread takes each run of this many pieces, in order.
constexpr std::int64_t PiecesPerRun(std::int64_t count) {
  return std::clamp<std::int64_t>(count / 32, 1, 16);
}

// For pieces whose sizes are known beforehand: `write(i, to)` writes `size(i)` bytes.
absl::StatusOr<Tensor> EncodeSizedPieces(const Executor& executor, const BlobHeader& header,
                                         std::int64_t count,
                                         absl::FunctionRef<std::int64_t(std::int64_t)> size,
                                         absl::FunctionRef<void(std::int64_t, std::byte*)> write);

// `encode(i, to)` writes piece `i`, of at most `largest_piece` bytes, and returns its size.
absl::StatusOr<Tensor> EncodePieces(
    const Executor& executor, const BlobHeader& header, std::int64_t count,
    std::int64_t largest_piece, absl::FunctionRef<std::int64_t(std::int64_t, std::byte*)> encode);

// Allocates a host tensor of `type`, once the table has proved sound, and has `decode(i, piece,
// tensor's bytes)` fill it. `decode` returns false for a piece that makes no sense.
absl::StatusOr<Tensor> DecodePieces(
    const Executor& executor, const Blob& blob, const TensorType& type, std::int64_t count,
    absl::FunctionRef<bool(std::int64_t, std::span<const std::byte>, std::byte*)> decode);

}  // namespace tensoryard::codec
