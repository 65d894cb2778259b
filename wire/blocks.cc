#include "wire/blocks.h"

#include <xxhash.h>

#include <bit>

namespace tensoryard::wire {

Checksum ChecksumOf(std::string_view bytes) {
  XXH128_canonical_t canonical;
  XXH128_canonicalFromHash(&canonical, XXH3_128bits(bytes.data(), bytes.size()));
  return std::bit_cast<Checksum>(canonical);
}

}  // namespace tensoryard::wire
