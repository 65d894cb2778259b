// Each chunk of the values is parted around the pivot by itself. The stretches that then lie on the
// wrong side of the whole array are swapped with each other.

#include "engine/cpu/pivoting.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "engine/backend/ordering.h"
#include "engine/core/status.h"
#include "engine/cpu/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/pivoting.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
std::int64_t PartChunkAs(T* values, std::int64_t count, T pivot, bool takes_equals, T* others) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t kLanes = hn::MaxLanes(d);
  const auto pivots = hn::Set(d, pivot);
  std::int64_t front = 0;
  std::int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    PrefetchAhead<2>(values + i, kLanes);
    const auto some = hn::LoadU(d, values + i);
    const auto goes_first = takes_equals ? hn::Le(some, pivots) : hn::Lt(some, pivots);
    // The spare lanes of these stores fall on values that have been read already.
    hn::StoreU(hn::Compress(some, goes_first), d, values + front);
    hn::StoreU(hn::CompressNot(some, goes_first), d, others + (i - front));
    front += static_cast<std::int64_t>(hn::CountTrue(d, goes_first));
  }
  for (; i < count; ++i) {
    const T value = values[i];
    values[front] = others[i - front] = value;
    front += (takes_equals ? value <= pivot : value < pivot) ? 1 : 0;
  }
  std::copy_n(others, count - front, values + front);
  return front;
}

// Parts `count` values from number `first` on, with scratch for as many.
std::int64_t PartChunk(const Pivoting& job, std::int64_t first, std::int64_t count, void* scratch) {
  return VisitOrdered(job.dtype, [&]<typename T>(T) HWY_ATTR {
    return PartChunkAs(static_cast<T*>(job.values) + first, count,
                       *static_cast<const T*>(job.pivot), job.takes_equals,
                       static_cast<T*>(scratch));
  });
}

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {
namespace {

HWY_EXPORT(PartChunk);

struct Swap {
  std::int64_t early;
  std::int64_t late;
  std::int64_t count;
};

// Pairs the greater values before place `total` with the lesser ones after it, which are as many.
// Each chunk begins with as many lesser values as `fronts` says.
std::vector<Swap> SwapsFor(const std::vector<std::int64_t>& fronts, std::int64_t chunk,
                           std::int64_t total) {
  std::vector<Swap> swaps;
  std::int64_t early = 0;
  for (std::int64_t i = total / chunk; i < std::ssize(fronts); ++i) {
    const std::int64_t end = (i * chunk) + fronts[i];
    for (std::int64_t late = std::max(i * chunk, total); late < end;) {
      const std::int64_t start = early / chunk * chunk;
      early = std::max(early, start + fronts[early / chunk]);
      const std::int64_t count = std::min(end - late, start + chunk - early);
      if (count > 0) swaps.push_back({early, late, count});
      early += count;
      late += count;
    }
  }
  return swaps;
}

}  // namespace

absl::StatusOr<std::int64_t> MoveLesserFirst(CpuStream& stream, const Pivoting& job) {
  const std::int64_t width = ItemSize(job.dtype);
  const std::int64_t chunk = Threshold(128 * kKiB, 512) / width;
  std::vector<std::int64_t> fronts(CeilDiv(job.count, chunk));
  TY_RETURN_IF_ERROR(stream.ForEachWithScratch(
      std::ssize(fronts), chunk * width, [&](std::int64_t i, std::byte* scratch) {
        fronts[i] = HWY_DYNAMIC_DISPATCH(PartChunk)(
            job, i * chunk, std::min(chunk, job.count - (i * chunk)), scratch);
      }));
  const std::int64_t total = std::reduce(fronts.begin(), fronts.end());
  const std::vector<Swap> swaps = SwapsFor(fronts, chunk, total);
  auto* const bytes = static_cast<std::byte*>(job.values);
  TY_RETURN_IF_ERROR(stream.ForEach(std::ssize(swaps), [&](std::int64_t i) {
    const auto [early, late, count] = swaps[i];
    std::swap_ranges(bytes + (early * width), bytes + ((early + count) * width),
                     bytes + (late * width));
  }));
  return total;
}

}  // namespace tensoryard::cpu
#endif
