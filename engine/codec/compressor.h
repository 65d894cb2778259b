#pragma once

#include <cstdint>
#include <span>

namespace tensoryard::codec {

enum class Compressor : std::uint8_t { kLz4, kZstd, kZlib };

// Writes `plane` at `to`, compressed if that saves enough and else as it is, and returns the size.
// `to` has room for `plane`.
std::int64_t CompressPlane(Compressor compressor, std::span<const std::uint8_t> plane,
                           std::uint8_t* to);

// Returns whether `packed` gave exactly as many bytes as `plane` holds.
bool DecompressPlane(Compressor compressor, std::span<const std::uint8_t> packed,
                     std::span<std::uint8_t> plane);

}  // namespace tensoryard::codec
