#include "engine/cpu/product_tiles.h"

#include <algorithm>
#include <type_traits>
#include <utility>

#include "engine/core/element.h"
#include "engine/cpu/blas.h"
#include "engine/cpu/blas_threads.h"
#include "engine/cpu/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/product_tiles.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// After those two.
#include "engine/cpu/several_products-inl.h"
#include "engine/cpu/short_lines-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The factors that are left over after the last whole vector of them, and where the matrix ends.
template <typename T>
struct LastTerms {
  template <typename X>
  HWY_INLINE LastTerms(std::int64_t depth, const X* x, const T* matrix_end)
      : count(depth % Reader<T>::kLanes),
        factors(count == 0 ? hn::Zero(typename Reader<T>::Tag())
                           : Reader<X>::LoadFirst(x + depth - count, count, x + depth)),
        end(matrix_end) {}

  std::int64_t count;
  typename Reader<T>::Vector factors;
  const T* end;
};

// The products of kLines lines of `a` with `x`, with kSums independent sums for each. They go
// `step` apart in `out`.
template <int kLines, int kSums, typename T, typename X>
HWY_INLINE void LineDots(std::int64_t depth, const T* a, std::int64_t lda, const X* x,
                         const LastTerms<T>& last, typename Reader<T>::Sum* out,
                         std::int64_t step = 1) {
  using R = Reader<T>;
  const typename R::Tag d;
  typename R::Vector sums[kLines][kSums];
  for (auto& line : sums) {
    for (auto& sum : line) sum = hn::Zero(d);
  }
  std::int64_t k = 0;
  for (; k + (kSums * R::kLanes) <= depth; k += kSums * R::kLanes) {
    for (int line = 0; kIsNarrowFloat<T> && line < kLines; ++line)
      PrefetchAhead<kLines>(a + (line * lda) + k, kSums * R::kLanes);
    for (int part = 0; part < kSums; ++part) {
      const std::int64_t at = k + (part * R::kLanes);
      const auto factor = Reader<X>::Load(x + at);
      for (int line = 0; line < kLines; ++line) {
        sums[line][part] = hn::MulAdd(R::Load(a + (line * lda) + at), factor, sums[line][part]);
      }
    }
  }
  for (; k + R::kLanes <= depth; k += R::kLanes) {
    const auto factor = Reader<X>::Load(x + k);
    for (int line = 0; line < kLines; ++line)
      sums[line][0] = hn::MulAdd(R::Load(a + (line * lda) + k), factor, sums[line][0]);
  }
  HWY_UNROLL(4)
  for (int line = 0; line < kLines; ++line) {
    if (last.count > 0) {
      sums[line][1] = hn::MulAdd(R::LoadFirst(a + (line * lda) + k, last.count, last.end),
                                 last.factors, sums[line][1]);
    }
    for (int part = 1; part < kSums; ++part)
      sums[line][0] = hn::Add(sums[line][0], sums[line][part]);
    out[line * step] = hn::ReduceSum(d, sums[line][0]);
  }
}

// Adds kLines lines of `a`, each times its factor, to `out`. The factors are `step` apart in `x`.
// The outputs fill whole vectors.
template <int kLines, typename T, typename Sum>
HWY_INLINE void AddLines(std::int64_t outputs, const T* a, std::int64_t lda, const Sum* x,
                         std::int64_t step, Sum* HWY_RESTRICT out) {
  using R = Reader<T>;
  const typename R::Tag d;
  typename R::Vector factors[kLines];
  for (int line = 0; line < kLines; ++line) factors[line] = hn::Set(d, x[line * step]);
  for (std::int64_t i = 0; i < outputs; i += R::kLanes) {
    auto sum = hn::LoadU(d, out + i);
    for (int line = 0; line < kLines; ++line) {
      if (kIsNarrowFloat<T>) PrefetchAhead<kLines>(a + (line * lda) + i, R::kLanes);
      sum = hn::MulAdd(R::Load(a + (line * lda) + i), factors[line], sum);
    }
    hn::StoreU(sum, d, out + i);
  }
}

// The sums across the lines for fewer outputs than fill a vector, which stay in registers.
template <typename T, typename Sum>
HWY_INLINE void SumNarrowLines(std::int64_t outputs, std::int64_t depth, const T* a,
                               std::int64_t lda, const Sum* x, Sum* out) {
  using R = Reader<T>;
  const typename R::Tag d;
  const T* const end = a + ((depth - 1) * lda) + outputs;
  typename R::Vector sums[] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
  const auto added = [&](std::int64_t k, typename R::Vector sum) HWY_ATTR {
    return hn::MulAdd(R::LoadFirst(a + (k * lda), outputs, end), hn::Set(d, x[k]), sum);
  };
  std::int64_t k = 0;
  for (; k + 4 <= depth; k += 4) {
    if (lda == outputs) PrefetchAhead(a + (k * lda), 4 * lda);
    HWY_UNROLL(4)
    for (int part = 0; part < 4; ++part) sums[part] = added(k + part, sums[part]);
  }
  for (; k < depth; ++k) sums[0] = added(k, sums[0]);
  hn::StoreN(hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3])), d, out, outputs);
}

// The lines that are read side by side lie far apart in the tile, so that each is followed in
// memory by the next of its own stream.
template <typename T>
struct RealTiles {
  using Sum = typename Reader<T>::Sum;
  static constexpr int kLines = kWays;

  using ShortProduct = void (*)(std::int64_t lines, const T* a, const Sum* x, Sum* out);

  // The loop of ShortLines for lines of this length, or null if there is none.
  template <bool kIsAlong>
  static ShortProduct ShortProductFor(std::int64_t length, std::int64_t lda) {
    if constexpr (std::is_floating_point_v<T>) {
      if (lda != length) return nullptr;
      if (length == 2) return kIsAlong ? ShortLines<T, 2>::Along : ShortLines<T, 2>::Across;
      if (length == 3) return kIsAlong ? ShortLines<T, 3>::Along : ShortLines<T, 3>::Across;
      if (length == 4) return kIsAlong ? ShortLines<T, 4>::Along : ShortLines<T, 4>::Across;
    }
    return nullptr;
  }

  static void Dot(std::int64_t depth, const void* x, const void* y, void* out) {
    const auto* a = static_cast<const T*>(x);
    const auto* b = static_cast<const T*>(y);
    LineDots<1, 4>(depth, a, 0, b, LastTerms<T>(depth, b, a + depth), static_cast<Sum*>(out));
  }

  static void Along(std::int64_t outputs, std::int64_t depth, const void* matrix, std::int64_t lda,
                    const void* vector, void* result) {
    const auto* a = static_cast<const T*>(matrix);
    const auto* x = static_cast<const Sum*>(vector);
    auto* out = static_cast<Sum*>(result);
    if (const auto multiply = ShortProductFor<true>(depth, lda))
      return multiply(outputs, a, x, out);
    const LastTerms<T> last(depth, x, a + ((outputs - 1) * lda) + depth);
    const std::int64_t apart = outputs / kLines;
    for (std::int64_t i = 0; i < apart; ++i)
      LineDots<kLines, 2>(depth, a + (i * lda), apart * lda, x, last, out + i, apart);
    for (std::int64_t i = kLines * apart; i < outputs; ++i)
      LineDots<1, 2>(depth, a + (i * lda), lda, x, last, out + i);
  }

  static void Across(std::int64_t outputs, std::int64_t depth, const void* matrix, std::int64_t lda,
                     const void* vector, void* result) {
    const auto* a = static_cast<const T*>(matrix);
    const auto* x = static_cast<const Sum*>(vector);
    auto* out = static_cast<Sum*>(result);
    if (const auto multiply = ShortProductFor<false>(outputs, lda))
      return multiply(depth, a, x, out);
    const std::int64_t whole = outputs / Reader<T>::kLanes * Reader<T>::kLanes;
    std::fill_n(out, whole, Sum{});
    const std::int64_t apart = depth / kLines;
    for (std::int64_t k = 0; k < apart && whole > 0; ++k) {
      // A tile of short lines is too small to be read as several streams, so this fetches the next.
      if (lda * sizeof(T) <= 2 * kCacheLineBytes)
        Prefetch(a + ((depth + (k * kLines)) * lda), kLines * lda * sizeof(T));
      AddLines<kLines>(whole, a + (k * lda), apart * lda, x + k, apart, out);
    }
    for (std::int64_t k = kLines * apart; k < depth; ++k)
      AddLines<1>(whole, a + (k * lda), lda, x + k, 1, out);
    if (whole < outputs) SumNarrowLines(outputs - whole, depth, a + whole, lda, x, out + whole);
  }

  static void SeveralAlong(std::int64_t outputs, std::int64_t depth, const void* matrix,
                           std::int64_t lda, const void* const* x, std::int64_t count,
                           void* result) {
    auto* out = static_cast<Sum*>(result);
    if (ShortProductFor<true>(depth, lda) == nullptr) {
      return SeveralAlongLines<T>::Multiply(
          {outputs, depth, static_cast<const T*>(matrix), lda, x, count, out});
    }
    for (std::int64_t v = 0; v < count; ++v)
      Along(outputs, depth, matrix, lda, x[v], out + (v * outputs));
  }

  static void SeveralAcross(std::int64_t outputs, std::int64_t depth, const void* matrix,
                            std::int64_t lda, const void* const* x, std::int64_t count,
                            void* result) {
    const auto* a = static_cast<const T*>(matrix);
    auto* out = static_cast<Sum*>(result);
    const std::int64_t done =
        ShortProductFor<false>(outputs, lda) != nullptr
            ? 0
            : SeveralAcrossLines<T>::Multiply({outputs, depth, a, lda, x, count, out});
    for (std::int64_t v = 0; v < count && done < outputs; ++v)
      Across(outputs - done, depth, a + done, lda, x[v], out + (v * outputs) + done);
  }

  static ProductTiles All() {
    ProductTiles tiles = {.dot = &Dot, .along_lines = &Along, .across_lines = &Across};
    if constexpr (std::is_floating_point_v<Sum>) {
      tiles.several_along_lines = &SeveralAlong;
      tiles.several_across_lines = &SeveralAcross;
    }
    return tiles;
  }
};

ProductTiles RealTilesFor(DType input) {
  switch (input) {
    case DType::kFloat16: return RealTiles<Float16>::All();
    case DType::kBFloat16: return RealTiles<BFloat16>::All();
    case DType::kFloat32: return RealTiles<float>::All();
    case DType::kFloat64: return RealTiles<double>::All();
    default: return RealTiles<std::uint64_t>::All();
  }
}

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {
namespace {

HWY_EXPORT(RealTilesFor);

template <typename T>
struct ComplexTiles {
  // A call of BLAS would take longer than a line of fewer elements does.
  static constexpr std::int64_t kShortestForBlas = 12;
  static constexpr T kOne = {1, 0};

  // out[i] = sum of a[i * output_step + k * term_step] * x[k]
  static void SumPlainly(std::int64_t outputs, std::int64_t depth, const void* matrix,
                         std::int64_t output_step, std::int64_t term_step, const void* x,
                         void* out) {
    for (std::int64_t i = 0; i < outputs; ++i) {
      const T* a = static_cast<const T*>(matrix) + (i * output_step);
      T sum = {};
      for (std::int64_t k = 0; k < depth; ++k)
        sum = sum + (a[k * term_step] * static_cast<const T*>(x)[k]);
      static_cast<T*>(out)[i] = sum;
    }
  }

  template <auto kFloatDot, auto kDoubleDot>
  static void Dot(std::int64_t depth, const void* x, const void* y, void* out) {
    const BlasThreads one;
    (sizeof(T) == 8 ? kFloatDot : kDoubleDot)(static_cast<int>(depth), x, 1, y, 1, out);
  }

  // BLAS takes several lines in a call only if they do not overlap, and their pitch fits 32 bits.
  static std::int64_t LinesInACall(std::int64_t lines, std::int64_t length, std::int64_t lda) {
    return lda >= length && std::in_range<int>(lda) ? lines : 1;
  }

  static void Along(std::int64_t outputs, std::int64_t depth, const void* a, std::int64_t lda,
                    const void* x, void* out) {
    if (depth < kShortestForBlas) return SumPlainly(outputs, depth, a, lda, 1, x, out);
    const BlasThreads one;
    const std::int64_t step = LinesInACall(outputs, depth, lda);
    std::fill_n(static_cast<T*>(out), outputs, T{});
    for (std::int64_t i = 0; i < outputs; i += step) {
      BlasGemv<T>(depth, step, kOne,
                  {static_cast<const T*>(a) + (i * lda), step == 1 ? depth : lda, CblasTrans},
                  static_cast<const T*>(x), kOne, static_cast<T*>(out) + i);
    }
  }

  static void Across(std::int64_t outputs, std::int64_t depth, const void* a, std::int64_t lda,
                     const void* x, void* out) {
    if (outputs < kShortestForBlas) return SumPlainly(outputs, depth, a, 1, lda, x, out);
    const BlasThreads one;
    const std::int64_t step = LinesInACall(depth, outputs, lda);
    std::fill_n(static_cast<T*>(out), outputs, T{});
    for (std::int64_t k = 0; k < depth; k += step) {
      BlasGemv<T>(outputs, step, kOne,
                  {static_cast<const T*>(a) + (k * lda), step == 1 ? outputs : lda},
                  static_cast<const T*>(x) + k, kOne, static_cast<T*>(out));
    }
  }

  static ProductTiles All() {
    return {.dot = &Dot<cblas_cdotu_sub, cblas_zdotu_sub>,
            .along_lines = &Along,
            .across_lines = &Across,
            .conjugated_dot = &Dot<cblas_cdotc_sub, cblas_zdotc_sub>};
  }
};

}  // namespace

ProductTiles TilesFor(DType input) {
  switch (input) {
    case DType::kComplex64: return ComplexTiles<Complex<float>>::All();
    case DType::kComplex128: return ComplexTiles<Complex<double>>::All();
    default: return HWY_DYNAMIC_DISPATCH(RealTilesFor)(input);
  }
}

}  // namespace tensoryard::cpu
#endif
