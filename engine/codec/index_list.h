#pragma once

// An index list stores the values that reached a threshold, in segments. A segment has an entry for
// each such value: twice its position in the segment, plus one if the value is negative.

#include <cstdint>
#include <span>

#include "engine/backend/kernel_args.h"

namespace tensoryard::codec {

using IndexEntry = std::uint16_t;
inline constexpr std::int64_t kSegmentValues = 32768;
inline constexpr std::int64_t kSegmentMarks = kSegmentValues / kValuesPerMarks;

std::int64_t CountSent(std::span<const ThresholdMarks> segment);
// Writes the segment's entries, of which there are CountSent(segment).
void ListSent(std::span<const ThresholdMarks> segment, IndexEntry* to);

}  // namespace tensoryard::codec
