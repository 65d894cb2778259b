#pragma once

// A payload of independent pieces, coded on all cores: a table of their sizes, then the pieces.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "engine/codec/blob.h"

namespace tensoryard::codec {

// Returns how many of `count` pieces make a run. One thread codes a run in order, so its pieces can
// share state, such as what a codec has learnt about the data, without a lock.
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

// Checks the table of sizes, allocates a host tensor of `type`, and calls `decode(i, piece,
// tensor's bytes)` for each piece to fill it. `decode` returns false for a damaged piece.
absl::StatusOr<Tensor> DecodePieces(
    const Executor& executor, const Blob& blob, const TensorType& type, std::int64_t count,
    absl::FunctionRef<bool(std::int64_t, std::span<const std::byte>, std::byte*)> decode);

}  // namespace tensoryard::codec
