// An insertion sort that keeps only the first few. It has no branches, so it can take many short
// lines side by side.

#include "engine/cpu/short_ranking.h"

#include <algorithm>

#include "engine/backend/ordering.h"
#include "engine/cpu/prefetch.h"
#include "engine/cpu/row_copy.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/short_ranking.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr std::int64_t kLinesTogether = 16;

// Each row has an element for each of the lines that are taken together.
template <typename Key>
using Row = Key[kLinesTogether];

// Row i of `keys` has key i of each line. Row j of `indices` gets the index of the j-th least.
template <typename Key>
void RankColumns(const Row<Key>* keys, std::int64_t length, std::int64_t count, Row<Key>* indices) {
  const hn::CappedTag<Key, kLinesTogether> d;
  Row<Key> least[kMostRankedInLanes];
  for (std::int64_t i = 0; i < length; ++i) {
    for (std::int64_t lane = 0; lane < kLinesTogether; lane += hn::MaxLanes(d)) {
      const auto key = hn::LoadU(d, keys[i] + lane);
      auto carried_key = key;
      auto carried_index = hn::Set(d, static_cast<Key>(i));
      for (std::int64_t j = 0; j < std::min(i, count); ++j) {
        const auto held_key = hn::LoadU(d, least[j] + lane);
        const auto held_index = hn::LoadU(d, indices[j] + lane);
        // A new key goes after its equals, and moves everything that is greater along by one.
        const auto moves = hn::Lt(key, held_key);
        hn::StoreU(hn::IfThenElse(moves, carried_key, held_key), d, least[j] + lane);
        hn::StoreU(hn::IfThenElse(moves, carried_index, held_index), d, indices[j] + lane);
        carried_key = hn::IfThenElse(moves, held_key, carried_key);
        carried_index = hn::IfThenElse(moves, held_index, carried_index);
      }
      if (i >= count) continue;
      hn::StoreU(carried_key, d, least[i] + lane);
      hn::StoreU(carried_index, d, indices[i] + lane);
    }
  }
}

template <typename T>
void RankLines(const ArgsortArgs& args, std::int64_t first_line, std::int64_t lines) {
  using Key = BitsOf<T>;
  const Key flip = args.descending ? ~Key{0} : 0;
  const std::int64_t length = args.length;
  const std::int64_t count = args.count;
  alignas(64) Row<T> values[kLongestRankedInLanes];
  alignas(64) Row<Key> keys[kLongestRankedInLanes];
  alignas(64) Row<Key> indices[kMostRankedInLanes];
  // The lanes beyond the last line are ranked too, and then ignored.
  if (lines < kLinesTogether) std::fill_n(values[0], length * kLinesTogether, T{0});
  for (std::int64_t line = first_line; line < first_line + lines; line += kLinesTogether) {
    const std::int64_t together = std::min(kLinesTogether, first_line + lines - line);
    const T* from = static_cast<const T*>(args.values) + (line * length);
    CopyTransposed(sizeof(T), length, together, values, kLinesTogether, from, length,
                   /*expects_next=*/false);
    for (std::int64_t i = 0; i < length; ++i) {
      Prefetch(from + ((length + i) * kLinesTogether), sizeof(Row<T>));
      HWY_UNROLL(1)
      for (std::int64_t lane = 0; lane < kLinesTogether; ++lane)
        keys[i][lane] = KeyOf(values[i][lane]) ^ flip;
    }
    RankColumns<Key>(keys, length, count, indices);
    std::int64_t* const out = args.out + (line * count);
    for (std::int64_t j = 0; j < count; ++j) {
      for (std::int64_t lane = 0; lane < together; ++lane)
        out[(lane * count) + j] = static_cast<std::int64_t>(indices[j][lane]);
    }
  }
}

void RankLinesOfAnyDType(const ArgsortArgs& args, std::int64_t first_line, std::int64_t lines) {
  VisitOrdered(args.dtype, [&]<typename T>(T) HWY_ATTR { RankLines<T>(args, first_line, lines); });
}

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {

HWY_EXPORT(RankLinesOfAnyDType);

void RankInLanes(const ArgsortArgs& args, std::int64_t first_line, std::int64_t lines) {
  HWY_DYNAMIC_DISPATCH(RankLinesOfAnyDType)(args, first_line, lines);
}

}  // namespace tensoryard::cpu
#endif
