// Looking values up in a sorted vector.

#include <algorithm>
#include <span>

#include "engine/backend/device.h"
#include "engine/backend/interpolation.h"
#include "engine/backend/ordering.h"
#include "engine/core/status.h"
#include "engine/cpu/bisection.h"
#include "engine/cpu/cpu_stream.h"

namespace tensoryard::cpu {
namespace {

// Takes the first steps of a bisection, for as long as all the wanted values would take the same
// ones, and returns what is left to search. That is little if they are a stretch of a rising or
// falling series.
template <typename T>
std::span<const T> PartWithPlacesOf(std::span<const T> wanted, std::span<const T> sorted) {
  const T least = std::min(wanted.front(), wanted.back());
  const T largest = std::max(wanted.front(), wanted.back());
  if (!std::ranges::all_of(wanted, [=](T value) { return least <= value && value <= largest; }))
    return sorted;
  while (!sorted.empty()) {
    const std::size_t half = (sorted.size() + 1) / 2;
    const bool all_follow = sorted[half - 1] < least;
    if (!all_follow && sorted[half - 1] <= largest) break;
    sorted = sorted.subspan(all_follow ? half : 0, sorted.size() - half);
  }
  return sorted;
}

// Answers for `count` of the wanted values, from `begin` on.
template <typename T>
void SearchStretch(const SearchArgs& args, std::int64_t begin, std::int64_t count) {
  const std::span sorted(static_cast<const T*>(args.sorted), args.length);
  const std::span all_wanted(static_cast<const T*>(args.wanted) + begin, count);
  const std::span<const T> part = PartWithPlacesOf(all_wanted, sorted);
  const std::int64_t skipped = part.data() - sorted.data();
  const auto bisect = args.passes_equals() ? Bisect<T, true> : Bisect<T, false>;
  for (std::int64_t first = 0; first < count; first += kSearchesAtOnce) {
    const std::int64_t some = std::min(kSearchesAtOnce, count - first);
    T wanted[kSearchesAtOnce] = {};
    std::int64_t places[kSearchesAtOnce];
    std::copy_n(all_wanted.begin() + first, some, wanted);
    bisect(part, wanted, places);
    if (args.answer == SearchArgs::Answer::kMember) {
      for (std::int64_t k = 0; k < some; ++k)
        static_cast<bool*>(args.out)[begin + first + k] =
            sorted[std::min(skipped + places[k], args.length - 1)] == wanted[k];
    } else if (std::is_same_v<T, double> && args.answer == SearchArgs::Answer::kInterpolated) {
      for (std::int64_t k = 0; k < some; ++k)
        static_cast<double*>(args.out)[begin + first + k] =
            Interpolated(args, static_cast<double>(wanted[k]), skipped + places[k]);
    } else {
      for (std::int64_t k = 0; k < some; ++k)
        static_cast<std::int64_t*>(args.out)[begin + first + k] = skipped + places[k];
    }
  }
}

template <typename T>
absl::Status SearchByBisection(CpuStream& stream, const SearchArgs& args) {
  const std::int64_t stretch = Threshold(256, 20);
  return stream.ForEachRange(args.count, 128, [&](std::int64_t begin, std::int64_t count) {
    for (std::int64_t first = begin; first < begin + count; first += stretch)
      SearchStretch<T>(args, first, std::min(stretch, begin + count - first));
  });
}

// Compares each value with each member, in loops that the compiler vectorizes.
template <typename T>
absl::Status SearchFewMembers(CpuStream& stream, const SearchArgs& args) {
  const std::span members(static_cast<const T*>(args.sorted), args.length);
  return stream.Produce(args.out, args.count, 1, [&](auto first, auto count, void* to) {
    const T* const wanted = static_cast<const T*>(args.wanted) + first;
    // The flags have the values' type, so that both fill a vector equally.
    T found[CpuStream::kBlock];
    std::fill_n(found, count, T{0});
    for (const T member : members) {
      for (std::int64_t i = 0; i < count; ++i) found[i] = wanted[i] == member ? T{1} : found[i];
    }
    for (std::int64_t i = 0; i < count; ++i) static_cast<bool*>(to)[i] = found[i] != 0;
  });
}

// With a bit for each integer from the least member to the largest, and a clear one after them.
template <typename T>
absl::Status SearchByTable(CpuStream& stream, const SearchArgs& args, std::uint64_t span) {
  const T* members = static_cast<const T*>(args.sorted);
  const auto bytes = static_cast<std::int64_t>((span / 8) + 2);
  TY_ASSIGN_OR_RETURN(const Block memory, stream.device().Allocate(bytes, stream));
  TY_RETURN_IF_ERROR(stream.Zero(memory.get(), bytes));
  auto* const table = reinterpret_cast<std::uint8_t*>(memory.get());
  const std::uint64_t least = KeyOf(members[0]);
  for (std::int64_t i = 0; i < args.length && !stream.cancelled(); ++i) {
    const std::uint64_t bit = KeyOf(members[i]) - least;
    table[bit / 8] |= 1U << (bit % 8);
  }
  return stream.ForEachRange(
      args.count, 8, [&, table, least, span](std::int64_t first, std::int64_t count) {
        const T* wanted = static_cast<const T*>(args.wanted) + first;
        bool* out = static_cast<bool*>(args.out) + first;
        for (std::int64_t i = 0; i < count; ++i) {
          const std::uint64_t bit = std::min<std::uint64_t>(KeyOf(wanted[i]) - least, span + 1);
          out[i] = (table[bit / 8] >> (bit % 8) & 1) != 0;
        }
      });
}

}  // namespace

absl::Status CpuStream::Search(const SearchArgs& args) {
  return VisitOrdered(args.dtype, [&]<typename T>(T) {
    if constexpr (std::is_integral_v<T>) {
      const T* sorted = static_cast<const T*>(args.sorted);
      const std::uint64_t span = KeyOf(sorted[args.length - 1]) - KeyOf(sorted[0]);
      if (args.answer == SearchArgs::Answer::kMember &&
          std::cmp_less(span / 16, args.length + args.count))
        return SearchByTable<T>(*this, args, span);
    }
    if (args.answer == SearchArgs::Answer::kMember && args.length <= Threshold(16, 3))
      return SearchFewMembers<T>(*this, args);
    return SearchByBisection<T>(*this, args);
  });
}

}  // namespace tensoryard::cpu
