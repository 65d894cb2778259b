#pragma once

#include <cstdint>

#include "engine/backend/stream.h"

namespace tensoryard::cpu {

inline constexpr std::int64_t kMostRankedInLanes = 16;
inline constexpr std::int64_t kLongestRankedInLanes = 512;

// Whether RankInLanes can be used, and has enough lines to fill its lanes.
inline bool RanksInLanes(const ArgsortArgs& args) {
  return args.count <= kMostRankedInLanes && args.length <= kLongestRankedInLanes &&
         args.lines >= 8;
}

// Does some lines of an Argsort on the calling thread, with a line in each lane of a vector.
void RankInLanes(const ArgsortArgs& args, std::int64_t first_line, std::int64_t lines);

}  // namespace tensoryard::cpu
