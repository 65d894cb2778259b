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
#include "engine/cpu/narrow_floats-inl.h"
#include "engine/cpu/prefetch.h"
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

  static HWY_INLINE Sum LoadOne(const T* from) {
    if constexpr (kIsNarrowFloat<T>) {
      return from->ToFloat();
    } else {
      return *from;
    }
  }
};

template <typename T>
class SeveralProducts {
 public:
  static void Along(std::int64_t outputs, std::int64_t depth, const void* matrix, std::int64_t lda,
                    const void* const* vectors, std::int64_t count, void* result) {
    const Tile tile = {outputs, depth, static_cast<const T*>(matrix), lda,
                       vectors, count, static_cast<Sum*>(result)};
    for (std::int64_t line = 0; line < outputs; line += kBlockLines) AlongBlock(tile, line);
  }

  static void Across(std::int64_t outputs, std::int64_t depth, const void* matrix, std::int64_t lda,
                     const void* const* vectors, std::int64_t count, void* result) {
    const Tile tile = {outputs, depth, static_cast<const T*>(matrix), lda,
                       vectors, count, static_cast<Sum*>(result)};
    std::fill_n(tile.out, outputs * count, Sum{});
    const std::int64_t apart = depth / kWays;
    for (std::int64_t k = 0; k < apart; ++k) AddLinesToAll<kWays>(tile, k, apart);
    for (std::int64_t k = kWays * apart; k < depth; ++k) AddLinesToAll<1>(tile, k, 1);
  }

 private:
  using R = Reader<T>;
  using Sum = typename R::Sum;
  using Vector = typename R::Vector;

  // Along lines, each product has two vectors of sums, which take turns.
  static constexpr std::int64_t kStep = 2 * R::kLanes;
  // A block of the matrix stays in L1 while every vector passes over it.
  static constexpr std::int64_t kBlockLines = 6;
  static constexpr std::int64_t kBlockDepth = 2048 / sizeof(Sum);

  struct Tile {
    const Sum* x(std::int64_t vector) const { return static_cast<const Sum*>(vectors[vector]); }

    std::int64_t outputs;
    std::int64_t depth;
    const T* a;
    std::int64_t lda;
    const void* const* vectors;
    std::int64_t count;
    Sum* out;
  };

  // Some terms of the products of kLines lines from `line` on, and kVectors from `vector` on.
  struct Piece {
    std::int64_t line;
    std::int64_t vector;
    std::int64_t first;
    std::int64_t end;
    // Where the sums wait for the terms that follow.
    Sum* waiting;
    // For each line, memory to fetch along the way is at `ahead` from it, and moves on by `pace`.
    std::int64_t ahead;
    std::int64_t pace;
  };

  template <int kLines, int kVectors>
  static HWY_INLINE void AddTerms(const Tile& tile, const Piece& piece) {
    const typename R::Tag d;
    const T* a[kLines];
    const Sum* x[kVectors];
    Vector sums[kLines * kVectors * 2];
    // A line past the last repeats it.
    for (int i = 0; i < kLines; ++i)
      a[i] = tile.a + (std::min(piece.line + i, tile.outputs - 1) * tile.lda);
    for (int v = 0; v < kVectors; ++v) x[v] = tile.x(piece.vector + v);
    HWY_UNROLL(12)
    for (int s = 0; s < kLines * kVectors * 2; ++s)
      sums[s] = piece.first == 0 ? hn::Zero(d) : hn::Load(d, piece.waiting + (s * R::kLanes));
    for (std::int64_t k = piece.first, ahead = piece.ahead; k < piece.end;
         k += kStep, ahead += piece.pace) {
      HWY_UNROLL(3)
      for (int i = 0; i < kLines; ++i) PrefetchToL2(a[i] + ahead, kStep * sizeof(T));
      HWY_UNROLL(2)
      for (int part = 0; part < 2; ++part) {
        Vector terms[kLines];
        HWY_UNROLL(3)
        for (int i = 0; i < kLines; ++i) terms[i] = R::Load(a[i] + k + (part * R::kLanes));
        HWY_UNROLL(3)
        for (int v = 0; v < kVectors; ++v) {
          const Vector factor = hn::LoadU(d, x[v] + k + (part * R::kLanes));
          HWY_UNROLL(3)
          for (int i = 0; i < kLines; ++i) {
            Vector& sum = sums[(((i * kVectors) + v) * 2) + part];
            sum = hn::MulAdd(terms[i], factor, sum);
          }
        }
      }
    }
    if (piece.end + kStep <= tile.depth) {
      HWY_UNROLL(12)
      for (int s = 0; s < kLines * kVectors * 2; ++s)
        hn::Store(sums[s], d, piece.waiting + (s * R::kLanes));
      return;
    }
    Sum totals[kLines * kVectors];
    HWY_UNROLL(6)
    for (int s = 0; s < kLines * kVectors; ++s)
      totals[s] = hn::ReduceSum(d, hn::Add(sums[2 * s], sums[(2 * s) + 1]));
    for (int i = 0; i < kLines && piece.line + i < tile.outputs; ++i) {
      for (int v = 0; v < kVectors; ++v) {
        Sum total = totals[(i * kVectors) + v];
        for (std::int64_t k = piece.end; k < tile.depth; ++k)
          total += R::LoadOne(a[i] + k) * x[v][k];
        tile.out[((piece.vector + v) * tile.outputs) + piece.line + i] = total;
      }
    }
  }

  template <int kLines, int kVectors>
  static HWY_NOINLINE void AddTermsOfBlock(const Tile& tile, Piece piece) {
    const std::int64_t end = std::min(piece.line + kBlockLines, tile.outputs);
    for (; piece.line < end; piece.line += kLines, piece.waiting += kLines * kVectors * kStep)
      AddTerms<kLines, kVectors>(tile, piece);
  }

  // Three vectors at a time use the registers best. This leaves none over by itself, if it can.
  static std::int64_t GroupSize(std::int64_t left) {
    return left == 4 ? 2 : std::min<std::int64_t>(left, 3);
  }

  static void AlongBlock(const Tile& tile, std::int64_t line) {
    HWY_ALIGN Sum waiting[kBlockLines * GemvArgs::kMostVectors * kStep];
    const std::int64_t whole = tile.depth / kStep * kStep;
    const std::int64_t groups = CeilDiv(tile.count, 3);
    for (std::int64_t first = 0; first == 0 || first < whole; first += kBlockDepth) {
      const std::int64_t end = std::min(first + kBlockDepth, whole);
      // Each group of vectors fetches its share of the next block, so the memory is never idle.
      const std::int64_t next = end < whole ? end : kBlockLines * tile.lda;
      const std::int64_t pace = CeilDiv(kStep, groups);
      std::int64_t ahead = next;
      for (std::int64_t v = 0; v < tile.count; ahead += (end - first) / groups) {
        const Piece piece = {line, v, first, end, waiting + (v * kBlockLines * kStep), ahead, pace};
        const std::int64_t size = GroupSize(tile.count - v);
        if (size == 3) AddTermsOfBlock<2, 3>(tile, piece);
        if (size == 2) AddTermsOfBlock<3, 2>(tile, piece);
        if (size == 1) AddTermsOfBlock<3, 1>(tile, piece);
        v += size;
      }
    }
  }

  // Adds kLines lines, `apart` from each other, to the results of kVectors vectors.
  template <int kLines, int kVectors>
  static HWY_NOINLINE void AddLines(const Tile& tile, std::int64_t k, std::int64_t apart,
                                    std::int64_t vector, std::int64_t ahead, std::int64_t pace) {
    const typename R::Tag d;
    const std::int64_t outputs = tile.outputs;
    const std::int64_t step = apart * tile.lda;
    const T* a = tile.a + (k * tile.lda);
    Sum* HWY_RESTRICT out = tile.out + (vector * outputs);
    Vector factors[kLines][kVectors];
    for (int line = 0; line < kLines; ++line) {
      for (int v = 0; v < kVectors; ++v)
        factors[line][v] = hn::Set(d, tile.x(vector + v)[k + (line * apart)]);
    }
    const auto add = [&](std::int64_t at) HWY_ATTR {
      Vector sums[kVectors];
      HWY_UNROLL(3)
      for (int v = 0; v < kVectors; ++v) sums[v] = hn::LoadU(d, out + (v * outputs) + at);
      HWY_UNROLL(4)
      for (int line = 0; line < kLines; ++line) {
        const Vector terms = R::Load(a + (line * step) + at);
        HWY_UNROLL(3)
        for (int v = 0; v < kVectors; ++v) sums[v] = hn::MulAdd(terms, factors[line][v], sums[v]);
      }
      HWY_UNROLL(3)
      for (int v = 0; v < kVectors; ++v) hn::StoreU(sums[v], d, out + (v * outputs) + at);
    };
    std::int64_t i = 0;
    for (; i + kStep <= outputs; i += kStep, ahead += pace) {
      HWY_UNROLL(4)
      for (int line = 0; line < kLines; ++line)
        PrefetchToL2(a + (line * step) + ahead, kStep * sizeof(T));
      add(i);
      add(i + R::kLanes);
    }
    for (; i + R::kLanes <= outputs; i += R::kLanes) add(i);
    for (; i < outputs; ++i) {
      for (int v = 0; v < kVectors; ++v) {
        for (int line = 0; line < kLines; ++line) {
          out[(v * outputs) + i] +=
              R::LoadOne(a + (line * step) + i) * tile.x(vector + v)[k + (line * apart)];
        }
      }
    }
  }

  template <int kLines>
  static void AddLinesToAll(const Tile& tile, std::int64_t k, std::int64_t apart) {
    const std::int64_t groups = CeilDiv(tile.count, 3);
    const std::int64_t pace = CeilDiv(kStep, groups);
    std::int64_t ahead = tile.lda;
    for (std::int64_t v = 0; v < tile.count; ahead += tile.outputs / groups) {
      const std::int64_t size = GroupSize(tile.count - v);
      if (size == 3) AddLines<kLines, 3>(tile, k, apart, v, ahead, pace);
      if (size == 2) AddLines<kLines, 2>(tile, k, apart, v, ahead, pace);
      if (size == 1) AddLines<kLines, 1>(tile, k, apart, v, ahead, pace);
      v += size;
    }
  }
};

}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
