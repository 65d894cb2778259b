#pragma once

// A segment of an index list has an entry for each value sent: its position in the segment,
// doubled, plus one if it is negative.

#include <cstdint>
#include <span>

#include "engine/backend/kernel_args.h"

namespace tensoryard::codec {

using IndexEntry = std::uint16_t;
inline constexpr std::int64_t kSegmentValues = 32768;
inline constexpr std::int64_t kSegmentMarks = kSegmentValues / kValuesPerMarks;

std::int64_t CountSent(std::span<const ThresholdMarks> segment);
// Writes CountSent entries.
void ListSent(std::span<const ThresholdMarks> segment, IndexEntry* to);

}  // namespace tensoryard::codec
