#include "engine/codec/byte_planes.h"

#include "hwy/cache_control.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/codec/byte_planes.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::codec::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Bytes = hn::ScalableTag<std::uint8_t>;
using Vector = hn::Vec<Bytes>;
constexpr std::int64_t kLanes = hn::MaxLanes(Bytes());

// Each round separates even bytes from odd ones; log2(width) rounds separate the planes.
template <int kWidth>
void Split(std::int64_t count, const std::uint8_t* elements, std::uint8_t* const* planes) {
  const Bytes d;
  std::int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    Vector rows[kWidth];
    for (int p = 0; p < kWidth; ++p) rows[p] = hn::LoadU(d, elements + (i * kWidth) + (p * kLanes));
    for (int round = 1; round < kWidth; round *= 2) {
      Vector next[kWidth];
      for (std::int64_t p = 0; p < kWidth / 2; ++p) {
        next[p] = hn::ConcatEven(d, rows[(2 * p) + 1], rows[2 * p]);
        next[p + (kWidth / 2)] = hn::ConcatOdd(d, rows[(2 * p) + 1], rows[2 * p]);
      }
      for (int p = 0; p < kWidth; ++p) rows[p] = next[p];
    }
    for (int p = 0; p < kWidth; ++p) hn::StoreU(rows[p], d, planes[p] + i);
  }
  for (; i < count; ++i) {
    for (int p = 0; p < kWidth; ++p) planes[p][i] = elements[(i * kWidth) + p];
  }
}

template <int kWidth>
void Join(std::int64_t count, const std::uint8_t* const* planes, std::uint8_t* elements,
          bool streaming) {
  const Bytes d;
  std::int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    Vector rows[kWidth];
    for (int p = 0; p < kWidth; ++p) rows[p] = hn::LoadU(d, planes[p] + i);
    for (int round = 1; round < kWidth; round *= 2) {
      Vector next[kWidth];
      for (std::int64_t p = 0; p < kWidth / 2; ++p) {
        next[2 * p] = hn::InterleaveWholeLower(d, rows[p], rows[p + (kWidth / 2)]);
        next[(2 * p) + 1] = hn::InterleaveWholeUpper(d, rows[p], rows[p + (kWidth / 2)]);
      }
      for (int p = 0; p < kWidth; ++p) rows[p] = next[p];
    }
    for (int p = 0; p < kWidth; ++p) {
      std::uint8_t* to = elements + (i * kWidth) + (p * kLanes);
      streaming ? hn::Stream(rows[p], d, to) : hn::StoreU(rows[p], d, to);
    }
  }
  if (streaming) hwy::FlushStream();
  for (; i < count; ++i) {
    for (int p = 0; p < kWidth; ++p) elements[(i * kWidth) + p] = planes[p][i];
  }
}

void SplitPlanes(int width, std::int64_t count, const std::uint8_t* elements,
                 std::uint8_t* const* planes) {
  (width == 2 ? Split<2> : width == 4 ? Split<4> : Split<8>)(count, elements, planes);
}

void JoinPlanes(int width, std::int64_t count, const std::uint8_t* const* planes,
                std::uint8_t* elements, bool streaming) {
  (width == 2 ? Join<2> : width == 4 ? Join<4> : Join<8>)(count, planes, elements, streaming);
}

}  // namespace
}  // namespace tensoryard::codec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::codec {

HWY_EXPORT(SplitPlanes);
HWY_EXPORT(JoinPlanes);

void SplitPlanes(int width, std::int64_t count, const std::uint8_t* elements,
                 std::uint8_t* const* planes) {
  HWY_DYNAMIC_DISPATCH(SplitPlanes)(width, count, elements, planes);
}

void JoinPlanes(int width, std::int64_t count, const std::uint8_t* const* planes,
                std::uint8_t* elements, bool streaming) {
  HWY_DYNAMIC_DISPATCH(JoinPlanes)(width, count, planes, elements, streaming);
}

}  // namespace tensoryard::codec
#endif
