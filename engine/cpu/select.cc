// What masks and counts stand for: lists of indices, and the elements that a mask picks.

#include <algorithm>
#include <bit>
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

// Calls `task(first, end, trues_before)` on parts of a mask, on all cores.
absl::Status ForEachPartOfMask(
    Stream& stream, const std::uint8_t* mask, std::int64_t total,
    absl::FunctionRef<void(std::int64_t, std::int64_t, std::int64_t)> task) {
  const std::int64_t step = std::max(Threshold(128 * kKiB, 40), CeilDiv(total, 64 * kKiB));
  std::vector<std::int64_t> starts(CeilDiv(total, step));
  TY_RETURN_IF_ERROR(stream.ForEach(std::ssize(starts) - 1, [&](std::int64_t i) {
    starts[i + 1] = CountTrue(mask + (i * step), step);
  }));
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  return stream.ForEach(std::ssize(starts), [&](std::int64_t i) {
    task(i * step, std::min(total, (i + 1) * step), starts[i]);
  });
}

// Packs up to 64 flags into a word, with the first in its lowest bit.
std::uint64_t BitsOfFlags(const std::uint8_t* flags, std::int64_t count) {
  constexpr std::uint64_t kLowSevens = 0x7F7F7F7F7F7F7F7F;
  // Multiplying by this brings the top bit of each byte into the top byte.
  constexpr std::uint64_t kCollecting = 0x0002040810204081;
  std::uint64_t words[8] = {};
  count == 64 ? std::memcpy(words, flags, 64) : std::memcpy(words, flags, count);
  std::uint64_t bits = 0;
#pragma GCC unroll 8
  for (int i = 0; i < 8; ++i) {
    const std::uint64_t tops = (((words[i] & kLowSevens) + kLowSevens) | words[i]) & ~kLowSevens;
    bits |= ((tops * kCollecting) >> 56) << (8 * i);
  }
  return bits;
}

template <typename T, bool kToWhole>
void MoveWhereTrue(const std::uint8_t* mask, std::int64_t count, T* __restrict whole,
                   T* __restrict picked) {
  for (; count > 0; count -= 64, mask += 64, whole += 64) {
    std::uint64_t bits = BitsOfFlags(mask, std::min<std::int64_t>(count, 64));
    if (bits == ~std::uint64_t{0}) {
      std::memcpy(kToWhole ? whole : picked, kToWhole ? picked : whole, 64 * sizeof(T));
      picked += 64;
      continue;
    }
    for (; bits != 0; bits &= bits - 1) {
      T& element = whole[std::countr_zero(bits)];
      (kToWhole ? element : *picked) = kToWhole ? *picked : element;
      ++picked;
    }
  }
}

}  // namespace

absl::Status CpuStream::Nonzero(const NonzeroArgs& args) {
  const std::int64_t total =
      std::reduce(args.shape, args.shape + args.rank, std::int64_t{1}, std::multiplies());
  const auto list = [&](std::int64_t first, std::int64_t end, std::int64_t trues_before) {
    for (std::int64_t* to = args.out + trues_before; first < end; first += kFlagsAtOnce) {
      std::int32_t places[kFlagsAtOnce + 1];
      const int found = ListTrue(args.mask + first,
                                 static_cast<int>(std::min(kFlagsAtOnce, end - first)), places);
      TY_ASSERT(to + found <= args.out + args.found);
      Prefetch(to + found, found * std::int64_t{sizeof(*to)});
      for (int k = 0; k < found; ++k) to[k] = first + places[k];
      if (found > 0) Unravel(args, std::span(to, found));
      to += found;
    }
  };
  return ForEachPartOfMask(*this, args.mask, total, list);
}

absl::Status CpuStream::MoveMasked(const MaskedArgs& args) {
  return VisitWidth(args.width, [&]<typename T>(T) {
    const auto move = args.to_whole ? MoveWhereTrue<T, true> : MoveWhereTrue<T, false>;
    return ForEachPartOfMask(*this, args.mask, args.count,
                             [&](std::int64_t first, std::int64_t end, std::int64_t trues_before) {
                               move(args.mask + first, end - first,
                                    static_cast<T*>(args.whole) + first,
                                    static_cast<T*>(args.picked) + trues_before);
                             });
  });
}

absl::Status CpuStream::Repeat(const RepeatArgs& args) {
  const std::int64_t* const last = args.ends + args.count;
  return ForEachRange(last[-1], 8, [&](std::int64_t at, std::int64_t count) {
    constexpr std::int64_t kAtOnce = 8;
    std::int64_t* const out = args.out;
    const std::int64_t stop = at + count;
    for (const std::int64_t* end = std::upper_bound(args.ends, last, at); at < stop; ++end) {
      // Bisection passes over a long stretch of zero counts.
      if (*end <= at && end[std::min<std::int64_t>(8, last - end - 1)] <= at)
        end = std::upper_bound(end, last, at);
      const std::int64_t until = std::min(*end, stop);
      const std::int64_t index = end - args.ends;
      // Writing a few too many, which later runs overwrite, spares short runs a mispredicted
      // branch.
      for (; at < until && at + kAtOnce <= stop; at += kAtOnce)
        std::fill_n(out + at, kAtOnce, index);
      for (; at < until; ++at) out[at] = index;
      at = until;
    }
  });
}

}  // namespace tensoryard::cpu
