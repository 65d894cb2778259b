#pragma once

#include <cstdint>

namespace tensoryard::codec {

// Plane `p` holds byte `p` of every element. `width` is 2, 4 or 8.
void SplitPlanes(int width, std::int64_t count, const std::uint8_t* elements,
                 std::uint8_t* const* planes);
// Undoes SplitPlanes. With `streaming`, it uses non-temporal stores, and `elements` must be aligned
// to 64 bytes.
void JoinPlanes(int width, std::int64_t count, const std::uint8_t* const* planes,
                std::uint8_t* elements, bool streaming);

}  // namespace tensoryard::codec
