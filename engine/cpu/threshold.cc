#include <algorithm>

#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/threshold.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
HWY_INLINE ThresholdMarks MarkGroup(const T* values, T threshold) {
  const hn::CappedTag<T, kValuesPerMarks> d;
  std::uint32_t positive = 0;
  std::uint32_t negative = 0;
  for (std::size_t i = 0; i < kValuesPerMarks; i += hn::Lanes(d)) {
    const auto some = hn::LoadU(d, values + i);
    positive |= hn::BitsFromMask(d, hn::Ge(some, hn::Set(d, threshold))) << i;
    negative |= hn::BitsFromMask(d, hn::Le(some, hn::Set(d, -threshold))) << i;
  }
  return {.sent = positive | negative, .negative = negative};
}

template <typename T>
HWY_INLINE void ExpandGroup(ThresholdMarks marks, T threshold, T* values) {
  const hn::CappedTag<T, kValuesPerMarks> d;
  const hn::RebindToUnsigned<decltype(d)> du;
  const auto lane_bit = hn::Shl(hn::Set(du, 1), hn::Iota(du, 0));
  for (std::size_t i = 0; i < kValuesPerMarks; i += hn::Lanes(d)) {
    const auto sent = hn::RebindMask(d, hn::TestBit(hn::Set(du, marks.sent >> i), lane_bit));
    const auto negative =
        hn::RebindMask(d, hn::TestBit(hn::Set(du, marks.negative >> i), lane_bit));
    const auto value = hn::IfThenElse(negative, hn::Set(d, -threshold), hn::Set(d, threshold));
    hn::StoreU(hn::IfThenElseZero(sent, value), d, values + i);
  }
}

template <typename T>
void MarkAs(const T* values, std::int64_t count, T threshold, ThresholdMarks* marks) {
  const std::int64_t apart = count / (kWays * kValuesPerMarks);
  for (std::int64_t group = 0; group < apart; ++group) {
    HWY_UNROLL(4)
    for (int way = 0; way < kWays; ++way) {
      const std::int64_t at = group + (way * apart);
      PrefetchAhead<kWays>(values + (at * kValuesPerMarks), kValuesPerMarks);
      marks[at] = MarkGroup(values + (at * kValuesPerMarks), threshold);
    }
  }
  marks += kWays * apart;
  std::int64_t i = kWays * apart * kValuesPerMarks;
  for (; i + kValuesPerMarks <= count; i += kValuesPerMarks)
    *marks++ = MarkGroup(values + i, threshold);
  if (i == count) return;
  T padded[kValuesPerMarks] = {};
  std::copy(values + i, values + count, padded);
  *marks = MarkGroup(padded, threshold);
}

template <typename T>
void ExpandAs(const ThresholdMarks* marks, std::int64_t count, T threshold, T* values) {
  std::int64_t i = 0;
  for (; i + kValuesPerMarks <= count; i += kValuesPerMarks) {
    ExpandGroup(*marks++, threshold, values + i);
  }
  if (i == count) return;
  T padded[kValuesPerMarks];
  ExpandGroup(*marks, threshold, padded);
  std::copy_n(padded, count - i, values + i);
}

void MarkRange(const ThresholdArgs& args, std::int64_t first, std::int64_t count) {
  VisitRealFloat(args.values.dtype, [&]<typename T>(T) {
    MarkAs(static_cast<const T*>(args.values.data) + first, count, static_cast<T>(args.threshold),
           args.marks + (first / kValuesPerMarks));
  });
}

void ExpandRange(const ThresholdArgs& args, std::int64_t first, std::int64_t count, void* out) {
  VisitRealFloat(args.values.dtype, [&]<typename T>(T) {
    ExpandAs(args.marks + (first / kValuesPerMarks), count, static_cast<T>(args.threshold),
             static_cast<T*>(out));
  });
}

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {

static_assert(CpuStream::kBlock % kValuesPerMarks == 0);

HWY_EXPORT(MarkRange);
HWY_EXPORT(ExpandRange);

absl::Status CpuStream::MarkThreshold(const ThresholdArgs& args) {
  return ForEachRange(args.values.count, ItemSize(args.values.dtype), [&](auto first, auto count) {
    HWY_DYNAMIC_DISPATCH(MarkRange)(args, first, count);
  });
}

absl::Status CpuStream::ExpandThreshold(const ThresholdArgs& args) {
  return Produce(args.values.data, args.values.count, ItemSize(args.values.dtype),
                 [&](auto first, auto count, void* out) {
                   HWY_DYNAMIC_DISPATCH(ExpandRange)(args, first, count, out);
                 });
}

}  // namespace tensoryard::cpu
#endif
