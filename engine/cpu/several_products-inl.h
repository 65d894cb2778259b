// Products of one tile of a matrix with several vectors, which read the tile from memory once. They
// add up each sum in the order that product_tiles.cc does for one vector, and so give the same
// bits.

#if defined(TENSORYARD_CPU_SEVERAL_PRODUCTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORYARD_CPU_SEVERAL_PRODUCTS_INL_H
#undef TENSORYARD_CPU_SEVERAL_PRODUCTS_INL_H
#else
#define TENSORYARD_CPU_SEVERAL_PRODUCTS_INL_H
#endif

#include <algorithm>
#include <type_traits>

#include "engine/backend/kernel_args.h"
#include "engine/core/assertion.h"
#include "engine/cpu/narrow_floats-inl.h"
#include "engine/cpu/prefetch.h"
#include "engine/cpu/product_tiles.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// How elements of type T are read into vectors of their accumulator.
template <typename T>
struct Reader {
  using Sum = std::conditional_t<kIsNarrowFloat<T>, float, T>;
  using Tag = hn::ScalableTag<Sum>;
  using Vector = hn::Vec<Tag>;
  static constexpr std::int64_t kLanes = hn::MaxLanes(Tag());

  static HWY_INLINE Vector Load(const T* from) {
    if constexpr (!kIsNarrowFloat<T>) {
      return hn::LoadU(Tag(), from);
    } else {
#if HWY_TARGET == HWY_EMU128
      float wide[kLanes];
      for (std::int64_t i = 0; i < kLanes; ++i) wide[i] = from[i].ToFloat();
      return hn::LoadU(Tag(), wide);
#else
      return LoadWidened(from);
#endif
    }
  }

  // Loads `count` elements, which are fewer than a vector's, and zeros after them. It reads nothing
  // from `end` on.
  static HWY_INLINE Vector LoadFirst(const T* from, std::int64_t count, const T* end) {
    if (end - from >= kLanes) [[likely]]
      return hn::IfThenElseZero(hn::FirstN(Tag(), count), Load(from));
    T padded[kLanes] = {};
    for (std::int64_t i = 0; i < kLanes; ++i) padded[i] = i < count ? from[i] : T{};
    return Load(padded);
  }
};

// The operands of a TileProducts.
template <typename T>
struct TileOfSeveral {
  using Sum = typename Reader<T>::Sum;

  const Sum* x(std::int64_t vector) const { return static_cast<const Sum*>(vectors[vector]); }

  std::int64_t outputs;
  std::int64_t depth;
  const T* a;
  std::int64_t lda;
  const void* const* vectors;
  std::int64_t count;
  Sum* out;
  // For sums along the lines: a register's worth for each vector, of its terms after the last whole
  // register and then zeros.
  const Sum* last_terms = nullptr;
};

// How many bytes ahead a line of the matrix is prefetched where it is read without a break.
inline constexpr std::int64_t kStreamBytesAhead = 512;

// Sums along the lines, three lines and two vectors at a time. With more vectors, the terms are
// taken in blocks, which stay in L1 while a panel of lines is read.
template <typename T>
class SeveralAlongLines {
 public:
  static void Multiply(TileOfSeveral<T> tile) {
    HWY_ALIGN Sum last_terms[GemvArgs::kMostVectors * R::kLanes];
    const std::int64_t left_over = tile.depth % R::kLanes;
    for (std::int64_t v = 0; v < tile.count; ++v) {
      hn::Store(hn::LoadN(typename R::Tag(), tile.x(v) + tile.depth - left_over, left_over),
                typename R::Tag(), last_terms + (v * R::kLanes));
    }
    tile.last_terms = last_terms;
    const std::int64_t whole = tile.depth / kStep * kStep;
    if (tile.count == kVectors) return MultiplyUnblocked(tile, whole);
    HWY_ALIGN Sum copies[GemvArgs::kMostVectors][kBlockDepth + kStep];
    HWY_ALIGN Sum waiting[kPanelLines * GemvArgs::kMostVectors * kStep];
    // Vectors often compete for the same cache sets, while copies that lie side by side do not. A
    // few vectors need no copy, and then each line is read to its end, which memory serves faster.
    const bool is_copied = tile.count > kMostUncopied;
    const std::int64_t panel = whole <= kBlockDepth ? tile.outputs
                               : is_copied          ? kPanelLines
                                                    : kLines;
    for (std::int64_t top = 0; top < tile.outputs; top += panel) {
      for (std::int64_t first = 0; first == 0 || first < whole; first += kBlockDepth) {
        const Terms terms = {first, std::min(first + kBlockDepth, whole)};
        const Sum* x[GemvArgs::kMostVectors];
        for (std::int64_t v = 0; v < tile.count; ++v) {
          x[v] = is_copied ? copies[v] : tile.x(v) + first;
          if (is_copied) std::copy(tile.x(v) + first, tile.x(v) + terms.end, copies[v]);
        }
        AddBlock(tile, top, std::min(top + panel, tile.outputs), terms, x, waiting);
      }
    }
  }

 private:
  using R = Reader<T>;
  using Sum = typename R::Sum;
  using Vector = typename R::Vector;

  static constexpr int kLines = 3;
  static constexpr int kVectors = 2;
  // Each product has two registers of partial sums, which take turns.
  static constexpr std::int64_t kStep = 2 * R::kLanes;
  static constexpr std::int64_t kPanelLines = 22L * kLines;
  static constexpr std::int64_t kBlockDepth = 2048 / sizeof(Sum);
  static constexpr int kMostUncopied = 6;

  struct Terms {
    std::int64_t first;
    std::int64_t end;
  };

  // Lines that are read side by side. One at `bottom` or beyond repeats the line before that.
  struct Lines {
    Lines(const TileOfSeveral<T>& tile, std::int64_t first, std::int64_t apart,
          std::int64_t bottom) {
      for (int i = 0; i < kLines; ++i) {
        numbers[i] = std::min(first + (i * apart), bottom - 1);
        data[i] = tile.a + (numbers[i] * tile.lda);
      }
    }

    std::int64_t numbers[kLines];
    const T* data[kLines];
  };

  // Each line is prefetched at `ahead` elements from its start, which grows by `pace` at each step.
  struct Fetch {
    std::int64_t ahead;
    std::int64_t pace;
  };

  static void MultiplyUnblocked(const TileOfSeveral<T>& tile, std::int64_t whole) {
    const std::int64_t apart = CeilDiv(tile.outputs, kLines);
    const Sum* const x[] = {tile.x(0), tile.x(1)};
    for (std::int64_t line = 0; line < apart; ++line) {
      const Lines lines(tile, line, apart, tile.outputs);
      Vector sums[kLines * kVectors * 2];
      Start<kVectors>(nullptr, sums);
      AddTerms<kVectors>(lines, {0, whole}, x, {kStreamBytesAhead / std::int64_t{sizeof(T)}, kStep},
                         sums);
      Finish<kVectors>(tile, lines, 0, sums);
    }
  }

  // Adds some terms to the sums of the lines from `top` to before `bottom`. Between blocks, those
  // sums are in `waiting`.
  static HWY_NOINLINE void AddBlock(const TileOfSeveral<T>& tile, std::int64_t top,
                                    std::int64_t bottom, Terms terms, const Sum* const* x,
                                    Sum* waiting) {
    const bool is_last = terms.end + kStep > tile.depth;
    const std::int64_t count = tile.count;
    const std::int64_t groups = CeilDiv(count, kVectors);
    const std::int64_t share = (terms.end - terms.first) / groups;
    const std::int64_t pace = CeilDiv(kStep, groups);
    const std::int64_t apart = CeilDiv(bottom - top, kLines);
    // Where the next block begins, counted from the top line.
    const std::int64_t next_block = is_last ? (bottom - top) * tile.lda : terms.end;
    for (std::int64_t i = 0; i < apart; ++i) {
      const Lines lines(tile, top + i, apart, bottom);
      // Each group of vectors fetches its share of the next lines, so the memory is never idle.
      Fetch fetch = {i + 1 < apart ? terms.first + tile.lda : next_block - (i * tile.lda), pace};
      const auto add = [&]<int kCount>(std::int64_t v) __attribute__((always_inline)) HWY_ATTR {
        Vector sums[kLines * kCount * 2];
        Start<kCount>(terms.first == 0 ? nullptr : waiting, sums);
        AddTerms<kCount>(lines, terms, x + v, fetch, sums);
        fetch.ahead += share;
        if (is_last) {
          Finish<kCount>(tile, lines, v, sums);
        } else {
          HWY_UNROLL(12)
          for (int s = 0; s < kLines * kCount * 2; ++s)
            hn::Store(sums[s], typename R::Tag(), waiting + (s * R::kLanes));
        }
        if (terms.first > 0 || !is_last) waiting += kLines * kCount * kStep;
      };
      for (std::int64_t v = 0; v + 1 < count; v += kVectors) add.template operator()<kVectors>(v);
      if (count % kVectors != 0) add.template operator()<1>(count - 1);
    }
  }

  // Loads the partial sums from `waiting`, or starts them at zero if that is null.
  template <int kCount>
  static HWY_INLINE void Start(const Sum* waiting, Vector* sums) {
    const typename R::Tag d;
    HWY_UNROLL(12)
    for (int s = 0; s < kLines * kCount * 2; ++s)
      sums[s] = waiting == nullptr ? hn::Zero(d) : hn::Load(d, waiting + (s * R::kLanes));
  }

  // Each pointer in `x` points at a vector's term number `terms.first`.
  template <int kCount>
  static HWY_INLINE void AddTerms(const Lines& lines, Terms terms, const Sum* const* x, Fetch fetch,
                                  Vector* sums) {
    const typename R::Tag d;
    for (std::int64_t k = 0; k < terms.end - terms.first; k += kStep, fetch.ahead += fetch.pace) {
      HWY_UNROLL(3)
      for (int i = 0; i < kLines; ++i) Prefetch(lines.data[i] + fetch.ahead, kStep * sizeof(T));
      HWY_UNROLL(2)
      for (int part = 0; part < 2; ++part) {
        const std::int64_t at = k + (part * R::kLanes);
        Vector factors[kCount];
        HWY_UNROLL(2)
        for (int v = 0; v < kCount; ++v) factors[v] = hn::LoadU(d, x[v] + at);
        HWY_UNROLL(3)
        for (int i = 0; i < kLines; ++i) {
          const Vector values = R::Load(lines.data[i] + terms.first + at);
          HWY_UNROLL(2)
          for (int v = 0; v < kCount; ++v) {
            Vector& sum = sums[(((i * kCount) + v) * 2) + part];
            sum = hn::MulAdd(values, factors[v], sum);
          }
        }
      }
    }
  }

  // Adds the terms that are left over after the last whole step, and stores the results of kCount
  // vectors from number `vector` on.
  template <int kCount>
  static HWY_INLINE void Finish(const TileOfSeveral<T>& tile, const Lines& lines,
                                std::int64_t vector, const Vector* sums) {
    const typename R::Tag d;
    const std::int64_t whole = tile.depth / kStep * kStep;
    const std::int64_t last = tile.depth / R::kLanes * R::kLanes;
    const T* const end = tile.a + ((tile.outputs - 1) * tile.lda) + tile.depth;
    HWY_UNROLL(2)
    for (int v = 0; v < kCount; ++v) {
      const Sum* x = tile.x(vector + v);
      const Vector last_factors = hn::Load(d, tile.last_terms + ((vector + v) * R::kLanes));
      HWY_UNROLL(3)
      for (int i = 0; i < kLines; ++i) {
        const T* line = lines.data[i];
        Vector even = sums[2 * ((i * kCount) + v)];
        Vector odd = sums[(2 * ((i * kCount) + v)) + 1];
        if (whole < last) even = hn::MulAdd(R::Load(line + whole), hn::LoadU(d, x + whole), even);
        if (last < tile.depth)
          odd = hn::MulAdd(R::LoadFirst(line + last, tile.depth - last, end), last_factors, odd);
        tile.out[((vector + v) * tile.outputs) + lines.numbers[i]] =
            hn::ReduceSum(d, hn::Add(even, odd));
      }
    }
  }
};

// Sums across the lines. A few lines at a time are read from end to end, and each strip of their
// columns is added to the sums of all the vectors. The sums are kept in the order in which they are
// used.
template <typename T>
class SeveralAcrossLines {
 public:
  // Returns how many outputs it has computed. The rest do not fill a strip, and are left to the
  // caller.
  static std::int64_t Multiply(const TileOfSeveral<T>& tile) {
    if (tile.count == 2) return MultiplyInStrips<4, 2>(tile);
    switch (tile.count % kGroup) {
      case 1: return MultiplyInStrips<2, 1>(tile);
      case 2: return MultiplyInStrips<2, 2>(tile);
      case 3: return MultiplyInStrips<2, 3>(tile);
      default: return MultiplyInStrips<2, kGroup>(tile);
    }
  }

 private:
  using R = Reader<T>;
  using Sum = typename R::Sum;
  using Vector = typename R::Vector;

  static constexpr int kGroup = 4;

  // A strip is kWidth registers wide. The vectors go in groups, of which the last has kLast.
  template <int kWidth, int kLast>
  static std::int64_t MultiplyInStrips(const TileOfSeveral<T>& tile) {
    constexpr std::int64_t kStrip = kWidth * R::kLanes;
    const std::int64_t whole = tile.outputs / kStrip * kStrip;
    HWY_ALIGN Sum waiting[kMostBytesAcrossLines / sizeof(Sum)];
    TY_ASSERT(whole * tile.count <= std::ssize(waiting));
    std::fill_n(waiting, whole * tile.count, Sum{});
    const std::int64_t apart = tile.depth / kWays;
    for (std::int64_t k = 0; k < apart; ++k)
      AddLines<kWays, kWidth, kLast>(tile, whole, k, apart, waiting);
    for (std::int64_t k = kWays * apart; k < tile.depth; ++k)
      AddLines<1, kWidth, kLast>(tile, whole, k, 1, waiting);
    for (std::int64_t v = 0; v < tile.count; ++v) {
      for (std::int64_t i = 0; i < whole; i += kStrip)
        hwy::CopyBytes<kStrip * sizeof(Sum)>(waiting + (i * tile.count) + (v * kStrip),
                                             tile.out + (v * tile.outputs) + i);
    }
    return whole;
  }

  // Adds the first `whole` columns of kLines lines, which lie `apart` from line `k` on.
  template <int kLines, int kWidth, int kLast>
  static HWY_NOINLINE void AddLines(const TileOfSeveral<T>& tile, std::int64_t whole,
                                    std::int64_t k, std::int64_t apart, Sum* HWY_RESTRICT sums) {
    constexpr std::int64_t kStrip = kWidth * R::kLanes;
    Sum factors[GemvArgs::kMostVectors][kLines];
    for (std::int64_t v = 0; v < tile.count; ++v) {
      for (int line = 0; line < kLines; ++line) factors[v][line] = tile.x(v)[k + (line * apart)];
    }
    const T* a = tile.a + (k * tile.lda);
    const std::int64_t step = apart * tile.lda;
    // Wide strips are for a single group.
    const std::int64_t last = kWidth > 2 ? 0 : tile.count - kLast;
    const std::int64_t lead = std::min(kStreamBytesAhead / std::int64_t{sizeof(T)}, whole);
    const std::int64_t to_next_line = tile.lda - whole;
    for (std::int64_t i = 0; i < whole; i += kStrip) {
      const std::int64_t ahead = i + lead + (i + lead < whole ? 0 : to_next_line);
      HWY_UNROLL(4)
      for (int line = 0; line < kLines; ++line)
        Prefetch(a + (line * step) + ahead, kStrip * sizeof(T));
      for (std::int64_t v = 0; v < last; v += kGroup, sums += kGroup * kStrip)
        AddStrip<kLines, kWidth, kGroup>(a + i, step, factors + v, sums);
      AddStrip<kLines, kWidth, kLast>(a + i, step, factors + last, sums);
      sums += kLast * kStrip;
    }
  }

  template <int kLines, int kWidth, int kCount>
  static HWY_INLINE void AddStrip(const T* a, std::int64_t step, const Sum (*factors)[kLines],
                                  Sum* waiting) {
    const typename R::Tag d;
    Vector sums[kCount * kWidth];
    HWY_UNROLL(8)
    for (int s = 0; s < kCount * kWidth; ++s) sums[s] = hn::Load(d, waiting + (s * R::kLanes));
    HWY_UNROLL(4)
    for (int line = 0; line < kLines; ++line) {
      Vector terms[kWidth];
      HWY_UNROLL(4)
      for (int c = 0; c < kWidth; ++c) terms[c] = R::Load(a + (line * step) + (c * R::kLanes));
      HWY_UNROLL(8)
      for (int s = 0; s < kCount * kWidth; ++s)
        sums[s] = hn::MulAdd(terms[s % kWidth], hn::Set(d, factors[s / kWidth][line]), sums[s]);
    }
    HWY_UNROLL(8)
    for (int s = 0; s < kCount * kWidth; ++s) hn::Store(sums[s], d, waiting + (s * R::kLanes));
  }
};

}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
