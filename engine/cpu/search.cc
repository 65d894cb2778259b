// Looking values up in a sorted vector.

#include <algorithm>
#include <span>

#include "engine/backend/device.h"
#include "engine/backend/interpolation.h"
#include "engine/backend/ordering.h"
#include "engine/core/status.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/place_finder.h"

namespace tensoryard::cpu {
namespace {

// Writes the answers from `first` on, given the places of their values.
template <typename T>
void WriteAnswers(const SearchArgs& args, std::int64_t first,
                  std::span<const std::int64_t> places) {
  const T* const sorted = static_cast<const T*>(args.sorted);
  const T* const wanted = static_cast<const T*>(args.wanted) + first;
  if (args.answer == SearchArgs::Answer::kMember) {
    bool* const out = static_cast<bool*>(args.out) + first;
    for (std::int64_t k = 0; k < std::ssize(places); ++k)
      out[k] = sorted[std::min(places[k], args.length - 1)] == wanted[k];
  } else if (std::is_same_v<T, double> && args.answer == SearchArgs::Answer::kInterpolated) {
    double* const out = static_cast<double*>(args.out) + first;
    for (std::int64_t k = 0; k < std::ssize(places); ++k)
      out[k] = Interpolated(args, static_cast<double>(wanted[k]), places[k]);
  } else {
    std::ranges::copy(places, static_cast<std::int64_t*>(args.out) + first);
  }
}

template <typename T, bool kRight>
absl::Status SearchByPlaces(CpuStream& stream, const SearchArgs& args) {
  PlaceFinder<T, kRight> finder(std::span(static_cast<const T*>(args.sorted), args.length));
  TY_RETURN_IF_ERROR(finder.Expect(args.count, stream));
  const std::int64_t block = Threshold(kPlacedBlock, 20);
  return stream.ForEachRange(args.count, 128, [&](std::int64_t begin, std::int64_t total) {
    std::int64_t places[kPlacedBlock];
    for (std::int64_t first = begin; first < begin + total; first += block) {
      const std::int64_t count = std::min(block, begin + total - first);
      finder.Find(std::span(static_cast<const T*>(args.wanted) + first, count), places);
      WriteAnswers<T>(args, first, std::span(places, count));
    }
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
    return args.passes_equals() ? SearchByPlaces<T, true>(*this, args)
                                : SearchByPlaces<T, false>(*this, args);
  });
}

}  // namespace tensoryard::cpu
