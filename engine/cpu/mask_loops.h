#pragma once

// The loops that read a mask. A flag is a byte, and any but zero is true.

#include <cstdint>

namespace tensoryard::cpu {

// How far beyond its last element KeepWhereTrue may write.
inline constexpr std::int64_t kKeepingSlackBytes = 64;

std::int64_t CountTrue(const std::uint8_t* flags, std::int64_t count);

// Copies to `kept` those of the `count` elements of `whole` whose flags are true, and returns how
// many they are. Each element has `width` bytes.
std::int64_t KeepWhereTrue(std::int64_t width, const std::uint8_t* flags, std::int64_t count,
                           const void* whole, void* kept);

// The reverse: gives the next of `values` to each element whose flag is true.
void PutWhereTrue(std::int64_t width, const std::uint8_t* flags, std::int64_t count, void* whole,
                  const void* values);

}  // namespace tensoryard::cpu
