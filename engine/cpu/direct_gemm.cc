#include "engine/cpu/direct_gemm.h"

#include <algorithm>

#include "engine/cpu/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/direct_gemm.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// After those two.
#include "engine/cpu/short_lines-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// With three vectors, as many sums as there are registers for.
constexpr int kMostColumns = HWY_MAX_BYTES == 64 ? 8 : 4;

// Computes the part of `c` from (row, column) on. A vector that would pass the last row moves back
// to end there, and columns past the last repeat it. With kIsShort, `c` has too few rows for that,
// and the one vector is partly filled.
template <typename T, int kVectors, bool kIsShort = false, int kColumns = kMostColumns>
HWY_INLINE void MultiplyTile(const DirectProduct& product, std::int64_t row, std::int64_t column) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t kLanes = hn::MaxLanes(d);
  constexpr std::int64_t kLast = (kVectors - 1) * kLanes;
  const std::int64_t m = product.m;
  const std::int64_t overlap = kIsShort ? 0 : std::max<std::int64_t>(row + kLast + kLanes - m, 0);
  const auto load = [&](const T* from)
                        HWY_ATTR { return kIsShort ? hn::LoadN(d, from, m) : hn::LoadU(d, from); };
  const auto place = [&](int v) { return v + 1 == kVectors ? kLast - overlap : v * kLanes; };
  const std::int64_t columns = std::min<std::int64_t>(kColumns, product.n - column);
  const std::int64_t step = product.b.Offset(0, 1, 0);
  const T* factors[kColumns];
  hn::Vec<decltype(d)> sums[kColumns][kVectors];
  HWY_UNROLL(8)
  for (int j = 0; j < kColumns; ++j) {
    factors[j] = static_cast<const T*>(product.b.data) +
                 product.b.Offset(0, 0, column + std::min<std::int64_t>(j, columns - 1));
    for (auto& sum : sums[j]) sum = hn::Zero(d);
  }
  const T* a = static_cast<const T*>(product.a) + row;
  const std::int64_t lda = product.lda;
  for (std::int64_t left = product.k, at = 0; left > 0; --left, at += step, a += lda) {
    // Where `b` lies by rows, this is what later tiles will read.
    hwy::Prefetch(factors[0] + at + (192 / sizeof(T)));
    hn::Vec<decltype(d)> terms[kVectors];
    for (int v = 0; v < kVectors; ++v) terms[v] = load(a + place(v));
    HWY_UNROLL(8)
    for (int j = 0; j < kColumns; ++j) {
      const auto factor = hn::Set(d, factors[j][at]);
      for (int v = 0; v < kVectors; ++v) sums[j][v] = hn::MulAdd(terms[v], factor, sums[j][v]);
    }
  }
  const std::int64_t ldc = product.ldc;
  const bool adds = product.adds;
  T* const c = static_cast<T*>(product.c) + (column * ldc) + row;
  HWY_UNROLL(8)
  for (int j = 0; j < kColumns; ++j) {
    if (j >= columns) break;
    HWY_UNROLL(3)
    for (int v = 0; v < kVectors; ++v) {
      T* const to = c + (j * ldc) + place(v);
      auto sum = sums[j][v];
      if (adds && v + 1 == kVectors) sum = hn::IfThenZeroElse(hn::FirstN(d, overlap), sum);
      if (adds) sum = load(to) + sum;
      kIsShort ? hn::StoreN(sum, d, to, m) : hn::StoreU(sum, d, to);
    }
  }
}

template <typename T>
void MultiplyAs(const DirectProduct& product) {
  constexpr std::int64_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());
  // Each tile fetches an equal share of what is upcoming.
  const std::int64_t tiles = CeilDiv(product.n, kMostColumns) * CeilDiv(product.m, 3 * kLanes);
  std::int64_t longest = 0;
  for (const auto& bytes : product.upcoming) longest = std::max(longest, std::ssize(bytes));
  const std::int64_t share =
      RoundUp(CeilDiv(product.is_lower ? 3 * longest / 2 : longest, tiles), kCacheLineBytes);
  std::int64_t fetched = 0;
  for (std::int64_t column = 0; column < product.n; column += kMostColumns) {
    for (std::int64_t row = product.is_lower ? column / kLanes * kLanes : 0; row < product.m;) {
      for (const auto& bytes : product.upcoming) {
        if (fetched < std::ssize(bytes))
          Prefetch(&bytes[fetched], std::min(share, std::ssize(bytes) - fetched));
      }
      fetched += share;
      const std::int64_t vectors = VectorsInBlock(CeilDiv(product.m - row, kLanes));
      if (vectors == 3) {
        MultiplyTile<T, 3>(product, row, column);
      } else if (vectors == 2) {
        MultiplyTile<T, 2>(product, row, column);
      } else if (product.m >= kLanes) {
        MultiplyTile<T, 1>(product, row, column);
      } else if (product.n - column > 4) {
        MultiplyTile<T, 1, /*kIsShort=*/true>(product, row, column);
      } else {
        MultiplyTile<T, 1, /*kIsShort=*/true, 4>(product, row, column);
      }
      row += vectors * kLanes;
    }
  }
}

void MultiplyByVectors(const DirectProduct& product) {
  (product.dtype == DType::kFloat32 ? MultiplyAs<float> : MultiplyAs<double>)(product);
}

template <typename T, int kInputs>
void TransformPointsOf(const PointTransform& points) {
  using Lines = ShortLines<T, kInputs>;
  constexpr std::array kByOutputs = {Lines::template Transform<2>, Lines::template Transform<3>,
                                     Lines::template Transform<4>};
  const auto transform = kByOutputs[points.outputs - 2];
  transform(points.count, static_cast<const T*>(points.from), static_cast<const T*>(points.matrix),
            static_cast<T*>(points.to));
}

template <typename T>
void TransformPointsAs(const PointTransform& points) {
  if (points.inputs == 2) return TransformPointsOf<T, 2>(points);
  points.inputs == 3 ? TransformPointsOf<T, 3>(points) : TransformPointsOf<T, 4>(points);
}

void TransformByVectors(const PointTransform& points) {
  (points.dtype == DType::kFloat32 ? TransformPointsAs<float> : TransformPointsAs<double>)(points);
}

std::int64_t VectorBytes() { return hn::MaxLanes(hn::ScalableTag<std::uint8_t>()); }

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {

HWY_EXPORT(MultiplyByVectors);
HWY_EXPORT(TransformByVectors);
HWY_EXPORT(VectorBytes);

std::int64_t DirectRowsInVector(DType dtype) {
  return HWY_DYNAMIC_DISPATCH(VectorBytes)() / ItemSize(dtype);
}

void MultiplyDirectly(const DirectProduct& product) {
  HWY_DYNAMIC_DISPATCH(MultiplyByVectors)(product);
}

void TransformPoints(const PointTransform& transform) {
  HWY_DYNAMIC_DISPATCH(TransformByVectors)(transform);
}

}  // namespace tensoryard::cpu
#endif
