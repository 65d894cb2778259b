#pragma once

#include <cstdint>
#include <span>

namespace tensoryard::codec {

enum class Compressor : std::uint8_t { kLz4, kZstd, kZlib };

// How hard zstd searches for matches. In low-entropy noise, such as the exponents of weights, the
// matches that it finds cost more bits than they save, and are slow to decode.
enum class Search : std::uint8_t { kUndecided, kUsual, kBrief };

// Writes `plane` to `to`, compressed if that saves enough and otherwise raw, and returns the size
// written. `to` must have room for all of `plane`. If `search` is kUndecided, it is set to the
// choice that did better on this plane.
std::int64_t CompressPlane(Compressor compressor, std::span<const std::uint8_t> plane,
                           std::uint8_t* to, Search& search);

// Returns whether `packed` gave exactly as many bytes as `plane` holds.
bool DecompressPlane(Compressor compressor, std::span<const std::uint8_t> packed,
                     std::span<std::uint8_t> plane);

}  // namespace tensoryard::codec
