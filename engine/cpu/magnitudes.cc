// Scans over the magnitudes of an array. They compare bit patterns, which order as the magnitudes
// do and put NaN above infinity.

#include <algorithm>
#include <atomic>
#include <type_traits>

#include "engine/core/mutex.h"
#include "engine/core/status.h"
#include "engine/cpu/cpu_stream.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/magnitudes.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
std::uint64_t LargestBitsAs(const T* values, std::int64_t count) {
  using Signed = std::make_signed_t<BitsOf<T>>;
  Signed largest = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const auto bits = static_cast<Signed>(BitsAs<BitsOf<T>>(values[i]) << 1 >> 1);
    largest = bits > largest ? bits : largest;
  }
  return largest;
}

template <typename T>
void CountBinsAs(const HistogramArgs& args, const T* values, std::int64_t count,
                 Histogram& counts) {
  using Bits = BitsOf<T>;
  const hn::ScalableTag<T> d;
  const hn::RebindToUnsigned<decltype(d)> du;
  const auto first_bin = hn::Set(du, static_cast<Bits>(args.first_bin));
  const auto bin_count = hn::Set(du, static_cast<Bits>(counts.size()));
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
  Bits bins[CpuStream::kBlock + hn::MaxLanes(d)];
  for (std::int64_t first = 0; first < count; first += CpuStream::kBlock) {
    const std::int64_t end = std::min(count, first + CpuStream::kBlock);
    std::size_t found = 0;
    for (std::int64_t i = first; i < end; i += lanes) {
      const auto bits = hn::BitCast(du, hn::Abs(hn::LoadN(d, values + i, end - i)));
      const auto bin = hn::Sub(hn::ShiftRightSame(bits, args.shift), first_bin);
      const auto wanted = hn::And(hn::Ne(bits, hn::Zero(du)), hn::Lt(bin, bin_count));
      found += hn::CompressStore(bin, wanted, du, bins + found);
    }
    for (std::size_t i = 0; i < found; ++i) ++counts[bins[i]];
  }
}

std::uint64_t LargestBits(const Reals& values, std::int64_t first, std::int64_t count) {
  return VisitRealFloat(values.dtype, [&]<typename T>(T) {
    return LargestBitsAs(static_cast<const T*>(values.data) + first, count);
  });
}

void CountBins(const HistogramArgs& args, std::int64_t first, std::int64_t count,
               Histogram& counts) {
  VisitRealFloat(args.values.dtype, [&]<typename T>(T) {
    CountBinsAs(args, static_cast<const T*>(args.values.data) + first, count, counts);
  });
}

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {

HWY_EXPORT(LargestBits);
HWY_EXPORT(CountBins);

absl::StatusOr<double> CpuStream::MaxMagnitude(const Reals& values) {
  struct {
    Mutex mutex;
    std::uint64_t bits ABSL_GUARDED_BY(mutex) = 0;
  } largest;
  TY_RETURN_IF_ERROR(
      ForEachRange(values.count, ItemSize(values.dtype), [&](auto first, auto count) {
        const std::uint64_t bits = HWY_DYNAMIC_DISPATCH(LargestBits)(values, first, count);
        const MutexLock lock(largest.mutex);
        largest.bits = std::max(largest.bits, bits);
      }));
  const MutexLock lock(largest.mutex);
  return RealFromBits(values.dtype, largest.bits);
}

absl::Status CpuStream::CountMagnitudes(const HistogramArgs& args, Histogram& counts) {
  counts.fill(0);
  return ForEachRange(args.values.count, ItemSize(args.values.dtype), [&](auto first, auto count) {
    Histogram partial{};
    HWY_DYNAMIC_DISPATCH(CountBins)(args, first, count, partial);
    for (std::size_t bin = 0; bin < counts.size(); ++bin) {
      if (partial[bin] != 0) std::atomic_ref(counts[bin]) += partial[bin];
    }
  });
}

}  // namespace tensoryard::cpu
#endif
