// This file is compiled for AVX2, so it must define nothing inline that another file could share.

#include "engine/store/avx2_hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace tensoryard {

std::uint64_t HashWithAvx2(const void* data, std::size_t size, std::uint64_t seed) {
  return XXH3_64bits_withSeed(data, size, seed);
}

}  // namespace tensoryard
