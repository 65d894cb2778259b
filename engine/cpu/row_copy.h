#pragma once

// The innermost loops that move elements.

#include <cstdint>

#include "engine/backend/thresholds.h"
#include "engine/core/sizes.h"

namespace tensoryard::cpu {

inline bool IsWorthStreaming(std::int64_t bytes) {
  return bytes >= Threshold(kStreamingBytes, kKiB);
}

// memcpy with non-temporal stores. Call FinishStreaming before another thread reads `to`.
void StreamBytes(void* to, const void* from, std::int64_t bytes);
void FinishStreaming();

// How far apart a rectangle's rows and columns lie, in elements of `width` bytes.
struct Pitch {
  std::int64_t row;
  std::int64_t column;
};
void CopyRectangle(std::int64_t width, std::int64_t rows, std::int64_t columns, void* to,
                   Pitch to_pitch, const void* from, Pitch from_pitch);

// Sets to[r * to_stride + c] = from[c * from_stride + r]. With `expects_next`, it prefetches the
// tile that lies further along the rows of `to`.
void CopyTransposed(std::int64_t width, std::int64_t rows, std::int64_t columns, void* to,
                    std::int64_t to_stride, const void* from, std::int64_t from_stride,
                    bool expects_next = true);

// Names the instruction set that the kernels chose on this processor.
const char* SimdTargetName();

}  // namespace tensoryard::cpu
