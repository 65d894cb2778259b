// Lists of indices that masks and counts stand for.

#include <algorithm>
#include <cstring>
#include <numeric>
#include <span>
#include <vector>

#include "engine/core/assertion.h"
#include "engine/core/status.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/prefetch.h"

namespace tensoryard::cpu {
namespace {

constexpr std::int64_t kFlagsAtOnce = 4096;

std::int64_t CountTrue(const std::uint8_t* flags, std::int64_t count) {
  std::int64_t total = 0;
  for (; count >= 128; count -= 128, flags += 128) {
    std::uint8_t some = 0;
    for (int i = 0; i < 128; ++i) some += flags[i] != 0 ? 1 : 0;
    total += some;
  }
  return total + count - std::count(flags, flags + count, 0);
}

// Writes one place past the last that it keeps.
int ListTrue(const std::uint8_t* flags, int count, std::int32_t* places) {
  int found = 0;
  int i = 0;
  const auto look_at = [&](int place) {
    places[found] = place;
    found += flags[place] != 0 ? 1 : 0;
  };
  for (; i + 16 <= count; i += 16) {
    std::uint64_t words[2];
    std::memcpy(words, flags + i, sizeof(words));
    if ((words[0] | words[1]) == 0) continue;
#pragma GCC unroll 16
    for (int k = 0; k < 16; ++k) look_at(i + k);
  }
  for (; i < count; ++i) look_at(i);
  return found;
}

// Turns ascending flat positions into a row of indices for each axis.
void Unravel(const NonzeroArgs& args, std::span<std::int64_t> flat) {
  for (int axis = args.rank - 1; axis > 0; --axis) {
    const std::int64_t extent = args.shape[axis];
    std::int64_t* along = flat.data() + (axis * args.found);
    std::int64_t line = flat[0] / extent;
    for (std::int64_t& position : flat) {
      if (position >= (line + 1) * extent) line = position / extent;
      *along++ = position - (line * extent);
      position = line;
    }
  }
}

}  // namespace

absl::Status CpuStream::Nonzero(const NonzeroArgs& args) {
  const std::int64_t total =
      std::reduce(args.shape, args.shape + args.rank, std::int64_t{1}, std::multiplies());
  const std::int64_t step = std::max(Threshold(128 * kKiB, 40), CeilDiv(total, 64 * kKiB));
  std::vector<std::int64_t> starts(CeilDiv(total, step) + 1);
  const std::int64_t parts = std::ssize(starts) - 1;
  TY_RETURN_IF_ERROR(ForEach(
      parts - 1, [&](std::int64_t i) { starts[i + 1] = CountTrue(args.mask + (i * step), step); }));
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  return ForEach(parts, [&](std::int64_t i) {
    std::int64_t* to = args.out + starts[i];
    const std::int64_t end = std::min(total, (i + 1) * step);
    for (std::int64_t first = i * step; first < end; first += kFlagsAtOnce) {
      std::int32_t places[kFlagsAtOnce + 1];
      const int found = ListTrue(args.mask + first,
                                 static_cast<int>(std::min(kFlagsAtOnce, end - first)), places);
      TY_ASSERT(to + found <= args.out + args.found);
      Prefetch(to + found, found * std::int64_t{sizeof(*to)});
      for (int k = 0; k < found; ++k) to[k] = first + places[k];
      if (found > 0) Unravel(args, std::span(to, found));
      to += found;
    }
  });
}

absl::Status CpuStream::Repeat(const RepeatArgs& args) {
  const std::int64_t* const last = args.ends + args.count;
  return ForEachRange(last[-1], 8, [&](std::int64_t at, std::int64_t count) {
    const std::int64_t stop = at + count;
    for (const std::int64_t* end = std::upper_bound(args.ends, last, at); at < stop; ++end) {
      // Bisection passes over a long stretch of zero counts.
      if (*end <= at && end[std::min<std::int64_t>(8, last - end - 1)] <= at)
        end = std::upper_bound(end, last, at);
      for (const std::int64_t until = std::min(*end, stop); at < until; ++at)
        args.out[at] = end - args.ends;
    }
  });
}

}  // namespace tensoryard::cpu
