#include "engine/codec/index_list.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/codec/index_list.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::codec::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

std::int64_t CountSent(const ThresholdMarks* marks, std::size_t count) {
  std::int64_t sent = 0;
  for (std::size_t i = 0; i < count; ++i) sent += __builtin_popcount(marks[i].sent);
  return sent;
}

// A bit for each of up to 64 groups, set if it sends anything.
HWY_INLINE std::uint64_t Sending(const ThresholdMarks* marks, std::size_t count) {
  const hn::ScalableTag<std::uint64_t> d;
  std::uint64_t bits = 0;
  std::size_t i = 0;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) {
    const auto groups = hn::BitCast(d, hn::LoadU(hn::ScalableTag<std::uint32_t>(), &marks[i].sent));
    bits |= hn::BitsFromMask(d, hn::Ne(groups, hn::Zero(d))) << i;
  }
  for (; i < count; ++i) bits |= std::uint64_t{marks[i].sent != 0} << i;
  return bits;
}

// Which groups send is noise to the branch predictor, so the loop visits only those that do.
void ListSent(const ThresholdMarks* marks, std::size_t count, IndexEntry* to) {
  for (std::size_t first = 0; first < count; first += 64) {
    std::uint64_t groups = Sending(marks + first, std::min<std::size_t>(64, count - first));
    for (; groups != 0; groups &= groups - 1) {
      const std::size_t i = first + __builtin_ctzll(groups);
      for (std::uint32_t left = marks[i].sent; left != 0; left &= left - 1) {
        const int bit = __builtin_ctz(left);
        *to++ = static_cast<IndexEntry>((((i * kValuesPerMarks) + bit) << 1) |
                                        ((marks[i].negative >> bit) & 1));
      }
    }
  }
}

}  // namespace
}  // namespace tensoryard::codec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::codec {

HWY_EXPORT(CountSent);
HWY_EXPORT(ListSent);

std::int64_t CountSent(std::span<const ThresholdMarks> segment) {
  return HWY_DYNAMIC_DISPATCH(CountSent)(segment.data(), segment.size());
}

void ListSent(std::span<const ThresholdMarks> segment, IndexEntry* to) {
  HWY_DYNAMIC_DISPATCH(ListSent)(segment.data(), segment.size(), to);
}

}  // namespace tensoryard::codec
#endif
