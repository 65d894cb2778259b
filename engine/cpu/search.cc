// Looking values up in a sorted vector.

#include <algorithm>
#include <span>

#include "engine/backend/device.h"
#include "engine/backend/ordering.h"
#include "engine/core/status.h"
#include "engine/cpu/bisection.h"
#include "engine/cpu/cpu_stream.h"

namespace tensoryard::cpu {
namespace {

template <typename T>
absl::Status SearchByBisection(CpuStream& stream, const SearchArgs& args) {
  const std::span sorted(static_cast<const T*>(args.sorted), args.length);
  const auto bisect =
      args.answer == SearchArgs::Answer::kRight ? Bisect<T, true> : Bisect<T, false>;
  return stream.ForEachRange(args.count, 128, [&](std::int64_t begin, std::int64_t total) {
    for (std::int64_t first = begin; first < begin + total; first += kSearchesAtOnce) {
      const std::int64_t count = std::min(kSearchesAtOnce, begin + total - first);
      T wanted[kSearchesAtOnce] = {};
      std::int64_t places[kSearchesAtOnce];
      std::copy_n(static_cast<const T*>(args.wanted) + first, count, wanted);
      bisect(sorted, wanted, places);
      if (args.answer != SearchArgs::Answer::kMember) {
        std::copy_n(places, count, static_cast<std::int64_t*>(args.out) + first);
        continue;
      }
      for (std::int64_t k = 0; k < count; ++k)
        static_cast<bool*>(args.out)[first + k] =
            sorted[std::min(places[k], args.length - 1)] == wanted[k];
    }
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
    return SearchByBisection<T>(*this, args);
  });
}

}  // namespace tensoryard::cpu
