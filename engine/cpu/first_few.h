#pragma once

#include <algorithm>
#include <cstdint>

#include "engine/backend/stream.h"

namespace tensoryard::cpu {

inline constexpr std::int64_t kMostFirstFew = 4096;

// Whether so few indices of each line are wanted that FindFirstFew can be used, and beats sorting.
inline bool AreFew(const ArgsortArgs& args) {
  return args.count <= std::min(args.length / 32, kMostFirstFew);
}

// Does one line of an Argsort on the calling thread, without sorting the rest of that line.
void FindFirstFew(const Stream& stream, const ArgsortArgs& args, std::int64_t line);

}  // namespace tensoryard::cpu
