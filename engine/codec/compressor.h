#pragma once

#include <cstdint>
#include <span>

namespace tensoryard::codec {

enum class Compressor : std::uint8_t { kLz4, kZstd, kZlib };

// How hard zstd looks for repeats. In noise of low entropy, such as the exponents of weights, those
// that it finds cost more bits than they save, and are slow to decode.
enum class Search : std::uint8_t { kUndecided, kUsual, kBrief };

// Writes `plane` at `to`, compressed if that saves enough and else as it is, and returns the size.
// `to` has room for `plane`. An undecided `search` becomes whichever did better here.
std::int64_t CompressPlane(Compressor compressor, std::span<const std::uint8_t> plane,
                           std::uint8_t* to, Search& search);

// Returns whether `packed` gave exactly as many bytes as `plane` holds.
bool DecompressPlane(Compressor compressor, std::span<const std::uint8_t> packed,
                     std::span<std::uint8_t> plane);

}  // namespace tensoryard::codec
