#pragma once

// The blocks that a snapshot's names are cut into, and their checksums.

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "engine/core/sizes.h"

namespace tensoryard::wire {

inline constexpr std::int64_t kBlockBytes = kMiB;
inline constexpr int kMostBlocksAsked = 4096;

// These two are for a name of `size` bytes.
inline std::int64_t BlockCount(std::int64_t size) { return CeilDiv(size, kBlockBytes); }
inline std::int64_t BytesOfBlock(std::int64_t size, std::int64_t number) {
  return std::min(kBlockBytes, size - (number * kBlockBytes));
}

// XXH3-128, big-endian, as `xxhsum -H2` prints it.
using Checksum = std::array<char, 16>;
Checksum ChecksumOf(std::string_view bytes);

}  // namespace tensoryard::wire
