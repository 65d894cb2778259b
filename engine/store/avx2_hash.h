#pragma once

#include <cstddef>
#include <cstdint>

namespace tensoryard {

// XXH3-64, for a processor that has AVX2. The prebuilt library uses only SSE2, and takes as long to
// hash a block as the system takes to read it from its cache.
std::uint64_t HashWithAvx2(const void* data, std::size_t size, std::uint64_t seed);

}  // namespace tensoryard
