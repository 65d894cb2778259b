// What masks and counts stand for: lists of indices, and the elements that a mask picks.

#include <algorithm>
#include <array>
#include <numeric>
#include <span>
#include <vector>

#include "engine/core/assertion.h"
#include "engine/core/status.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/mask_loops.h"
#include "engine/cpu/prefetch.h"

namespace tensoryard::cpu {
namespace {

constexpr std::int64_t kFlagsAtOnce = 4096;

// The numbers from 0 on. What KeepWhereTrue keeps of them are the places of the true flags.
constexpr auto kEveryPlace = [] {
  std::array<std::int32_t, kFlagsAtOnce> places = {};
  std::iota(places.begin(), places.end(), 0);
  return places;
}();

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

// Copies by way of a buffer, since what lies just after `picked`'s elements is another core's.
void ExtractPart(std::int64_t width, const std::uint8_t* flags, std::int64_t count,
                 const std::byte* whole, std::byte* picked) {
  constexpr std::int64_t kBufferBytes = 8 * kKiB;
  alignas(64) std::byte buffer[kBufferBytes + kKeepingSlackBytes];
  for (std::int64_t done = 0, step = kBufferBytes / width; done < count; done += step) {
    const std::int64_t kept = KeepWhereTrue(width, flags + done, std::min(step, count - done),
                                            whole + (done * width), buffer);
    picked = std::copy_n(buffer, kept * width, picked);
  }
}

}  // namespace

absl::Status CpuStream::Nonzero(const NonzeroArgs& args) {
  const std::int64_t total =
      std::reduce(args.shape, args.shape + args.rank, std::int64_t{1}, std::multiplies());
  const auto list = [&](std::int64_t first, std::int64_t end, std::int64_t trues_before) {
    for (std::int64_t* to = args.out + trues_before; first < end; first += kFlagsAtOnce) {
      std::int32_t places[kFlagsAtOnce + (kKeepingSlackBytes / sizeof(std::int32_t))];
      const std::int64_t found =
          KeepWhereTrue(sizeof(std::int32_t), args.mask + first,
                        std::min(kFlagsAtOnce, end - first), kEveryPlace.data(), places);
      TY_ASSERT(to + found <= args.out + args.found);
      Prefetch(to + found, found * std::int64_t{sizeof(*to)});
      for (std::int64_t k = 0; k < found; ++k) to[k] = first + places[k];
      if (found > 0) Unravel(args, std::span(to, found));
      to += found;
    }
  };
  return ForEachPartOfMask(*this, args.mask, total, list);
}

absl::Status CpuStream::MoveMasked(const MaskedArgs& args) {
  const auto move = [&](std::int64_t first, std::int64_t end, std::int64_t trues_before) {
    std::byte* const whole = static_cast<std::byte*>(args.whole) + (first * args.width);
    std::byte* const picked = static_cast<std::byte*>(args.picked) + (trues_before * args.width);
    if (args.to_whole)
      return PutWhereTrue(args.width, args.mask + first, end - first, whole, picked);
    ExtractPart(args.width, args.mask + first, end - first, whole, picked);
  };
  return ForEachPartOfMask(*this, args.mask, args.count, move);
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
