#include "engine/cpu/bfloat16_tiles.h"

#include <algorithm>
#include <array>

#include "engine/cpu/direct_gemm.h"
#include "engine/cpu/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/bfloat16_tiles.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// After those two.
#include "engine/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Two successive terms of a line, with the earlier in the lower half.
using TermPair = std::uint32_t;
using TermPairs = hn::ScalableTag<TermPair>;
using Sums = hn::ScalableTag<float>;

constexpr std::int64_t kLanes = hn::MaxLanes(Sums());
// With three vectors of rows, a block of the result has as many sums as there are registers for.
constexpr std::int64_t kColumns = HWY_MAX_BYTES == 64 ? 8 : 4;

// The instruction vdpbf16ps adds the products of two pairs of terms to each float32 lane. It is
// known to pay only on AMD's processors.
bool HasQuickInstruction() {
#if HWY_TARGET == HWY_AVX3
  return __builtin_cpu_is("amd") && __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

// Does what vdpbf16ps does, by that instruction or by ordinary ones that keep subnormal numbers.
template <bool kByInstruction>
HWY_INLINE hn::Vec<Sums> AddProducts(hn::Vec<TermPairs> a, hn::Vec<TermPairs> b,
                                     hn::Vec<Sums> sums) {
#if HWY_TARGET == HWY_AVX3
  // An intrinsic would need every loop of the engine to be compiled for one more target.
  if constexpr (kByInstruction) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
    return sums;
  }
#endif
  const auto later = [](auto pairs) HWY_ATTR {
    return hn::BitCast(Sums(), hn::And(pairs, hn::Set(TermPairs(), 0xFFFF0000)));
  };
  const auto earlier = [](auto pairs)
                           HWY_ATTR { return hn::BitCast(Sums(), hn::ShiftLeft<16>(pairs)); };
  return hn::MulAdd(earlier(a), earlier(b), hn::MulAdd(later(a), later(b), sums));
}

// A copy of a factor's lines as pairs of terms. Zeros fill the last pair, and the lines up to a
// multiple of kLanes.
class Panel {
 public:
  Panel(const FactorLines& lines, std::int64_t terms, TermPair* room)
      : lines_(lines), terms_(terms), pairs_(CeilDiv(terms, 2)), room_(room) {}

  // Lays out strips of kLanes lines. A strip has a vector for each pair.
  void PackInStrips() {
    line_step_ = 1;
    pair_step_ = kLanes;
    lines_.term_step == 1 ? TurnIntoStrips() : InterleaveIntoStrips();
  }

  // Keeps each line in one piece if it lies so, and otherwise lays out strips.
  void PackInQuickestLayout() {
    if (lines_.term_step != 1) return PackInStrips();
    line_step_ = pitch();
    pair_step_ = 1;
    auto least = least_;
    for (std::int64_t line = 0; line < RoundUp(lines_.count, kColumns); ++line) {
      for (std::int64_t pair = 0; pair < pairs_; pair += kLanes)
        Put(LoadAlong<4>(line, pair), room_ + (line * line_step_) + pair, least);
    }
    least_ = least;
  }

  const TermPair* Line(std::int64_t line) const {
    return room_ + (line / kLanes * kLanes * pitch()) + (line % kLanes * line_step_);
  }
  std::int64_t line_step() const { return line_step_; }
  std::int64_t pair_step() const { return pair_step_; }
  // The words that each line takes.
  std::int64_t pitch() const { return RoundUp(pairs_, kLanes); }
  // The biased exponent of the least magnitude that is not zero. It is 255 if all are zero.
  int least_exponent() const { return (hn::ReduceMin(Terms(), least_) + 1) >> 8; }

 private:
  using Terms = hn::ScalableTag<std::uint16_t>;

  static HWY_INLINE void Put(hn::Vec<TermPairs> pairs, TermPair* to, hn::Vec<Terms>& least) {
    hn::StoreU(pairs, TermPairs(), to);
    // Doubling drops the sign, and subtracting makes zero the largest.
    const auto terms = hn::BitCast(Terms(), pairs);
    least = hn::Min(least, terms + terms - hn::Set(Terms(), 1));
  }

  // Loads a vector's worth of `count` terms, and prefetches those that lie `ahead` of them.
  template <typename D>
  static HWY_INLINE auto Load(D d, const BFloat16* from, std::int64_t count, std::int64_t ahead) {
    PrefetchToL2(from + ahead, 1);
    return count >= std::int64_t{hn::MaxLanes(d)} ? hn::LoadU(d, &from->bits)
                                                  : hn::LoadN(d, &from->bits, count);
  }

  // Successive pairs of one line, where its terms are neighbours in memory.
  template <std::int64_t kLinesAhead>
  HWY_INLINE hn::Vec<TermPairs> LoadAlong(std::int64_t line, std::int64_t pair) const {
    if (line >= lines_.count) return hn::Zero(TermPairs());
    return hn::BitCast(TermPairs(),
                       Load(Terms(), lines_.data + (line * lines_.line_step) + (2 * pair),
                            terms_ - (2 * pair), kLinesAhead * lines_.line_step));
  }

  // One term of successive lines, where those are neighbours, in the lower half of each lane.
  HWY_INLINE hn::Vec<TermPairs> LoadAcross(std::int64_t line, std::int64_t term) const {
    if (term == terms_) return hn::Zero(TermPairs());
    return hn::PromoteTo(TermPairs(),
                         Load(hn::Half<Terms>(), lines_.data + (term * lines_.term_step) + line,
                              lines_.count - line, 8 * lines_.term_step));
  }

  void TurnIntoStrips() {
    auto least = least_;
    for (std::int64_t line = 0; line < lines_.count; line += kLanes) {
      for (std::int64_t pair = 0; pair < pairs_; pair += kLanes) {
        hn::Vec<TermPairs> square[kLanes];
        HWY_UNROLL(16)
        for (std::int64_t i = 0; i < kLanes; ++i) square[i] = LoadAlong<kLanes>(line + i, pair);
        TransposeSquare(TermPairs(), square);
        TermPair* const to = room_ + (line * pitch()) + (pair * kLanes);
        HWY_UNROLL(16)
        for (std::int64_t i = 0; i < kLanes; ++i) Put(square[i], to + (i * kLanes), least);
      }
    }
    least_ = least;
  }

  void InterleaveIntoStrips() {
    // Taking a few pairs at a time writes several adjacent cache lines of each strip.
    constexpr std::int64_t kPairsAtOnce = 4;
    auto least = least_;
    for (std::int64_t first = 0; first < pairs_; first += kPairsAtOnce) {
      for (std::int64_t line = 0; line < lines_.count; line += kLanes) {
        for (std::int64_t pair = first; pair < std::min(first + kPairsAtOnce, pairs_); ++pair) {
          const auto later = hn::ShiftLeft<16>(LoadAcross(line, (2 * pair) + 1));
          Put(hn::Or(LoadAcross(line, 2 * pair), later), room_ + (line * pitch()) + (pair * kLanes),
              least);
        }
      }
    }
    least_ = least;
  }

  const FactorLines lines_;
  const std::int64_t terms_;
  const std::int64_t pairs_;
  TermPair* const room_;
  std::int64_t line_step_ = 0;
  std::int64_t pair_step_ = 0;
  // In each lane, the least of 2 * bits - 1 over the terms so far.
  hn::Vec<Terms> least_ = hn::Set(Terms(), 0xFFFE);
};

// Computes kVectors vectors of rows, in kColumns columns, from (row, column) on.
template <int kVectors, bool kByInstruction>
HWY_NOINLINE void MultiplyBlock(const BFloat16Tile& tile, const Panel& rows, const Panel& columns,
                                std::int64_t row, std::int64_t column) {
  const std::int64_t pitch = tile.sums_pitch;
  float* const to = tile.sums + (column * pitch) + row;
  hn::Vec<Sums> sums[kColumns][kVectors];
  const TermPair* factors[kColumns];
  HWY_UNROLL(8)
  for (int j = 0; j < kColumns; ++j) {
    Prefetch(to + (j * pitch), kVectors * kLanes * sizeof(float));
    factors[j] = columns.Line(column) + (j * columns.line_step());
    for (auto& sum : sums[j]) sum = hn::Zero(Sums());
  }
  const TermPair* strips = rows.Line(row);
  const std::int64_t strip_step = rows.pitch() * kLanes;
  const std::int64_t step = columns.pair_step();
  for (std::int64_t left = tile.terms, at = 0; left > 0; left -= 2, strips += kLanes, at += step) {
    hn::Vec<TermPairs> pairs[kVectors];
    for (int v = 0; v < kVectors; ++v) {
      hwy::Prefetch(strips + (v * strip_step) + (8 * kLanes));
      pairs[v] = hn::LoadU(TermPairs(), strips + (v * strip_step));
    }
    HWY_UNROLL(8)
    for (int j = 0; j < kColumns; ++j) {
      const auto factor = hn::Set(TermPairs(), factors[j][at]);
      HWY_UNROLL(3)
      for (int v = 0; v < kVectors; ++v)
        sums[j][v] = AddProducts<kByInstruction>(pairs[v], factor, sums[j][v]);
    }
  }
  const bool adds = tile.adds;
  HWY_UNROLL(8)
  for (int j = 0; j < kColumns; ++j) {
    HWY_UNROLL(3)
    for (int v = 0; v < kVectors; ++v) {
      float* const at = to + (j * pitch) + (v * kLanes);
      hn::StoreU(adds ? hn::LoadU(Sums(), at) + sums[j][v] : sums[j][v], Sums(), at);
    }
  }
}

template <bool kByInstruction>
void MultiplyPanels(const BFloat16Tile& tile, const Panel& rows, const Panel& columns) {
  constexpr std::array kByVectors = {MultiplyBlock<1, kByInstruction>,
                                     MultiplyBlock<2, kByInstruction>,
                                     MultiplyBlock<3, kByInstruction>};
  for (std::int64_t column = 0; column < tile.columns.count; column += kColumns) {
    for (std::int64_t row = 0; row < tile.rows.count;) {
      const std::int64_t vectors = VectorsInBlock(CeilDiv(tile.rows.count - row, kLanes));
      kByVectors[vectors - 1](tile, rows, columns, row, column);
      row += vectors * kLanes;
    }
  }
}

void MultiplyByPairs(const BFloat16Tile& tile) {
  Panel rows(tile.rows, tile.terms, tile.panels);
  Panel columns(tile.columns, tile.terms,
                tile.panels + (RoundUp(tile.rows.count, kLanes) * rows.pitch()));
  columns.PackInQuickestLayout();
  rows.PackInStrips();
  // The instruction takes subnormal terms and sums for zero. No sum is subnormal if every product
  // is a multiple of 2^-126, and a term is a multiple of its last bit's value.
  constexpr int kBiasOfLastBit = 127 + 7;
  const int in_rows = rows.least_exponent();
  const int in_columns = columns.least_exponent();
  const bool stays_normal =
      std::min(in_rows, in_columns) > 0 && in_rows + in_columns - (2 * kBiasOfLastBit) >= -126;
  (stays_normal && HasQuickInstruction() ? MultiplyPanels<true> : MultiplyPanels<false>)(tile, rows,
                                                                                         columns);
}

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {

HWY_EXPORT(HasQuickInstruction);
HWY_EXPORT(MultiplyByPairs);

void MultiplyBFloat16Tile(const BFloat16Tile& tile) { HWY_DYNAMIC_DISPATCH(MultiplyByPairs)(tile); }

bool HasQuickPairProducts() { return HWY_DYNAMIC_DISPATCH(HasQuickInstruction)(); }

}  // namespace tensoryard::cpu
#endif
