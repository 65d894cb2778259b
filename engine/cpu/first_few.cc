// Vectors sift the line for keys within a bound, which tightens as better ones are found. The first
// bound comes from a sample, so that little more than what is wanted ever gets through.

#include "engine/cpu/first_few.h"

#include <algorithm>
#include <bit>
#include <span>

#include "engine/backend/ordering.h"
#include "engine/cpu/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/first_few.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// One bit of a word stands for each value that is sifted together.
constexpr std::int64_t kSiftedTogether = 64;

// A line in which lower keys come first.
template <typename T>
struct KeyedLine {
  using Key = BitsOf<T>;

  HWY_INLINE Key KeyAt(std::int64_t index) const { return KeyOf(values[index]) ^ flip; }

  // Returns a bound that at least `count` keys are within. The start of the line is taken as a
  // matrix, and each column's least key is a different element's.
  Key FirstBound(std::int64_t count) const {
    constexpr std::int64_t kColumnsTogether = 16;
    constexpr std::int64_t kMostRows = 64;
    const std::int64_t columns = RoundUp(2 * count, kColumnsTogether);
    const std::int64_t rows = std::min(std::ssize(values) / columns, kMostRows);
    Key least[2 * kMostFirstFew];
    for (std::int64_t j = 0; j < columns; ++j) least[j] = KeyAt(j);
    for (std::int64_t i = 1; i < rows; ++i) {
      Prefetch(values.data() + (i * columns) + 1024, columns * sizeof(T));
      for (std::int64_t j = 0; j < columns; ++j)
        least[j] = std::min(least[j], KeyAt((i * columns) + j));
    }
    std::nth_element(least, least + count - 1, least + columns);
    return least[count - 1];
  }

  // Returns a bit for each key from `first` on, which is set if that key is within the bound.
  HWY_INLINE std::uint64_t Sift(std::int64_t first, Key bound) const {
    std::uint64_t bits = 0;
    if (const std::int64_t left = std::ssize(values) - first; left < kSiftedTogether) {
      for (std::int64_t i = 0; i < left; ++i) bits |= std::uint64_t{KeyAt(first + i) <= bound} << i;
      return bits;
    }
    PrefetchAhead(values.data() + first, kSiftedTogether);
    Key keys[kSiftedTogether];
    for (std::int64_t i = 0; i < kSiftedTogether; ++i) keys[i] = KeyAt(first + i);
    const hn::ScalableTag<Key> d;
    for (std::int64_t i = 0; i < kSiftedTogether; i += hn::MaxLanes(d))
      bits |= hn::BitsFromMask(d, hn::Le(hn::LoadU(d, keys + i), hn::Set(d, bound))) << i;
    return bits;
  }

  std::span<const T> values;
  Key flip;
};

template <typename T>
void FirstFewOf(const Stream& stream, const KeyedLine<T> line, std::span<std::int64_t> to) {
  struct Candidate {
    bool operator<(const Candidate& other) const {
      return key != other.key ? key < other.key : index < other.index;
    }
    BitsOf<T> key;
    std::int64_t index;
  };
  const std::int64_t count = std::ssize(to);
  Candidate kept[(2 * kMostFirstFew) + kSiftedTogether];
  Candidate* end = kept;
  BitsOf<T> bound = line.FirstBound(count);
  for (std::int64_t first = 0; first < std::ssize(line.values) && !stream.cancelled();
       first += kSiftedTogether) {
    for (std::uint64_t bits = line.Sift(first, bound); bits != 0; bits &= bits - 1) {
      const std::int64_t index = first + std::countr_zero(bits);
      *end++ = {line.KeyAt(index), index};
    }
    if (end - kept < 2 * count) continue;
    std::nth_element(kept, kept + count - 1, end);
    end = kept + count;
    // A later element that only ties with the worst of these comes after it.
    if (end[-1].key == 0) break;
    bound = end[-1].key - 1;
  }
  std::sort(kept, end);
  std::transform(kept, std::min(end, kept + count), to.begin(),
                 [](const Candidate& each) { return each.index; });
}

void FirstFew(const Stream& stream, const ArgsortArgs& args, std::int64_t line) {
  VisitOrdered(args.dtype, [&]<typename T>(T) HWY_ATTR {
    const std::span values(static_cast<const T*>(args.values) + (line * args.length), args.length);
    FirstFewOf<T>(stream, {values, args.descending ? ~BitsOf<T>{0} : 0},
                  std::span(args.out + (line * args.count), args.count));
  });
}

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {

HWY_EXPORT(FirstFew);

void FindFirstFew(const Stream& stream, const ArgsortArgs& args, std::int64_t line) {
  HWY_DYNAMIC_DISPATCH(FirstFew)(stream, args, line);
}

}  // namespace tensoryard::cpu
#endif
