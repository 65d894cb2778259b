// Quantized matrices. A product decodes the codes in registers, to the values that DequantizeRows
// gives. Each of its sums is taken in one order, whatever the tile, the task or the thread.

#include <algorithm>

#include "engine/backend/quantized_blocks.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/quantized_matrix.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

void EncodeBlocks(const QuantizedMatrix& matrix, const float* values, std::int64_t first,
                  std::int64_t count) {
  const BlockLayout layout(matrix);
  const hn::ScalableTag<float> d;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
  for (std::int64_t block = first; block < first + count; ++block) {
    const GroupPlace place(matrix, layout, block);
    const float* group = values + place.first;
    auto low = hn::Set(d, group[0]);
    auto high = low;
    for (std::int64_t i = 0; i < place.count; i += lanes) {
      const auto some = i + lanes <= place.count ? hn::LoadU(d, group + i)
                                                 : hn::LoadNOr(low, d, group + i, place.count - i);
      low = hn::Min(low, some);
      high = hn::Max(high, some);
    }
    WriteBlock(group, place.count, hn::ReduceMin(d, low), hn::ReduceMax(d, high), matrix.bits,
               layout.codes, matrix.blocks + (block * layout.bytes));
  }
}

// For processors with no fused instruction. Rounding twice would give other values, or overflow.
template <typename D>
HWY_NOINLINE hn::Vec<D> MulAddRoundedOnce(D d, hn::Vec<D> codes, float scale, float offset) {
  float values[hn::MaxLanes(D())];
  hn::StoreU(codes, d, values);
  for (float& value : values) value = std::fma(value, scale, offset);
  return hn::LoadU(d, values);
}

// The values of a vector of codes, from number `code` of a run on.
template <int kBits, typename D>
HWY_INLINE hn::Vec<D> Decoded(D d, const std::uint8_t* run, int code, hn::Vec<D> scale,
                              hn::Vec<D> offset) {
  const hn::Rebind<std::int32_t, D> integers;
  const std::uint8_t* bytes = run + (kBits == 8 ? code : code % kHalfRun);
  auto codes = hn::PromoteTo(integers, hn::LoadU(hn::Rebind<std::uint8_t, D>(), bytes));
  if constexpr (kBits == 4)
    codes = code < kHalfRun ? hn::And(codes, hn::Set(integers, 15)) : hn::ShiftRight<4>(codes);
#if HWY_NATIVE_FMA
  return hn::MulAdd(hn::ConvertTo(d, codes), scale, offset);
#else
  return MulAddRoundedOnce(d, hn::ConvertTo(d, codes), hn::GetLane(scale), hn::GetLane(offset));
#endif
}

template <int kBits>
void DecodeBlocksOf(const QuantizedMatrix& matrix, float* values, std::int64_t first,
                    std::int64_t count) {
  const BlockLayout layout(matrix);
  const hn::CappedTag<float, kHalfRun> d;
  constexpr int kLanes = hn::MaxLanes(d);
  for (std::int64_t number = first; number < first + count; ++number) {
    const GroupPlace place(matrix, layout, number);
    const std::byte* block = matrix.blocks + (number * layout.bytes);
    const auto scale = hn::Set(d, ScalingOf(block).scale);
    const auto offset = hn::Set(d, ScalingOf(block).offset);
    float* out = values + place.first;
    std::int64_t i = 0;
    for (; i + kRunCodes <= place.count; i += kRunCodes) {
      const std::uint8_t* run = CodesOf(block) + (i * kBits / 8);
      for (int j = 0; j < kRunCodes; j += kLanes)
        hn::StoreU(Decoded<kBits>(d, run, j, scale, offset), d, out + i + j);
    }
    for (; i < place.count; ++i) out[i] = DecodedValue(block, kBits, i);
  }
}

void DecodeBlocks(const QuantizedMatrix& matrix, float* values, std::int64_t first,
                  std::int64_t count) {
  (matrix.bits == 8 ? DecodeBlocksOf<8> : DecodeBlocksOf<4>)(matrix, values, first, count);
}

template <typename D>
HWY_INLINE hn::Vec<D> Widened(D d, hn::Vec<hn::Rebind<float, D>> values) {
  if constexpr (std::is_same_v<hn::TFromD<D>, float>) {
    return values;
  } else {
    return hn::PromoteTo(d, values);
  }
}

// Calls `body(0)` to `body(kCount - 1)` with no loop, so that arrays which it indexes can be kept
// in registers.
template <int kCount, typename Body>
HWY_INLINE void Unrolled(const Body& body) {
  if constexpr (kCount > 0) {
    Unrolled<kCount - 1>(body);
    body(kCount - 1);
  }
}

#define TY_INLINED __attribute__((always_inline)) HWY_ATTR

// Adds to `totals` the products of kRows rows and kVectors vectors over `groups` of their groups.
// It takes kStep codes at a time, which must divide a block's, and which changes no bit.
template <typename T, int kBits, int kStep, int kRows, int kVectors>
HWY_NOINLINE void AddProducts(const BlockLayout layout, const std::byte* const (&rows)[kRows],
                              const T* x, std::int64_t first_group, std::int64_t groups,
                              double (&totals)[kRows][kVectors]) {
  using D = hn::CappedTag<T, kHalfRun>;
  using Floats = hn::Rebind<float, D>;
  constexpr int kLanes = hn::MaxLanes(D());
  constexpr int kStepBytes = kStep * kBits / 8;
  constexpr int kRunBytes = kRunCodes * kBits / 8;
  const std::int64_t depth = layout.groups * layout.codes;
  constexpr std::int64_t kBytesAhead = 1024;

  hn::Vec<D> sums[kRows * kVectors];
  Unrolled<kRows * kVectors>([&](int i) TY_INLINED { sums[i] = hn::Zero(D()); });
  hn::Vec<Floats> scales[kRows];
  hn::Vec<Floats> offsets[kRows];
  Unrolled<kRows>([&](int r) TY_INLINED { scales[r] = offsets[r] = hn::Zero(Floats()); });
  x += first_group * layout.codes;
  const T* const end = x + (groups * layout.codes);
  const T* next_group = x;
  for (std::int64_t at = first_group * layout.bytes; x < end; x += kStep, at += kStepBytes) {
    if (x == next_group) {
      Unrolled<kRows>([&](int r) TY_INLINED {
        scales[r] = hn::Set(Floats(), ScalingOf(rows[r] + at).scale);
        offsets[r] = hn::Set(Floats(), ScalingOf(rows[r] + at).offset);
      });
      at += sizeof(BlockScaling);
      next_group += layout.codes;
    }
    Unrolled<kRows>([&](int r) TY_INLINED {
      Prefetch(rows[r] + at + kBytesAhead, kStepBytes + sizeof(BlockScaling));
    });
    Unrolled<kStep / kLanes * kRows>([&](int i) TY_INLINED {
      const int r = i % kRows;
      const int code = i / kRows * kLanes;
      const auto* run = reinterpret_cast<const std::uint8_t*>(rows[r] + at);
      const auto values =
          Widened(D(), Decoded<kBits>(Floats(), run + (code / kRunCodes * kRunBytes),
                                      code % kRunCodes, scales[r], offsets[r]));
      Unrolled<kVectors>([&](int v) TY_INLINED {
        auto& sum = sums[(r * kVectors) + v];
        sum = hn::MulAdd(values, hn::LoadU(D(), x + (v * depth) + code), sum);
      });
    });
  }
  Unrolled<kRows * kVectors>(
      [&](int i) TY_INLINED { totals[i / kVectors][i % kVectors] += hn::ReduceSum(D(), sums[i]); });
}

#undef TY_INLINED

// Multiplies the rows from `first` to before `end` by kVectors vectors, from number `vector` on.
template <typename T, int kBits, int kVectors>
void MultiplyByVectors(const Stream& stream, const QuantizedProductArgs& args, std::int64_t first,
                       std::int64_t end, std::int64_t vector) {
  // The sums, scales and offsets of this many rows fit in AVX2's registers.
  constexpr int kRows = kVectors == 1 ? 4 : 2;
  const BlockLayout layout(args.a);
  // The sums of these stretches are added in float64, so the error does not grow with the width.
  const std::int64_t stretch = CeilDiv(Threshold(2048, 32), layout.codes);
  auto* add_products = AddProducts<T, kBits, kRunCodes, kRows, kVectors>;
  // One vector leaves so little to do for each code that the loop's own instructions matter.
  if constexpr (HWY_NATIVE_FMA && kVectors == 1 && std::is_same_v<T, float>) {
    if (layout.codes % 32 == 0) add_products = AddProducts<T, kBits, 32, kRows, kVectors>;
    if (layout.codes % 64 == 0) add_products = AddProducts<T, kBits, 64, kRows, kVectors>;
  }
  const T* x = static_cast<const T*>(args.x) + (vector * layout.groups * layout.codes);
  T* out = static_cast<T*>(args.out) + (vector * args.a.rows);
  // A tile takes a row from each of kRows parts of the range, so that each part is read as one long
  // stream. Where a part has run out, the tile takes the last row again.
  const std::int64_t part = CeilDiv(end - first, kRows);
  for (std::int64_t row = first; row < first + part; ++row) {
    const std::byte* rows[kRows];
    for (int r = 0; r < kRows; ++r)
      rows[r] =
          args.a.blocks + (std::min(row + (r * part), end - 1) * layout.groups * layout.bytes);
    double totals[kRows][kVectors] = {};
    for (std::int64_t group = 0; group < layout.groups; group += stretch) {
      if (stream.cancelled()) return;
      add_products(layout, rows, x, group, std::min(stretch, layout.groups - group), totals);
    }
    for (int r = 0; r < kRows && row + (r * part) < end; ++r) {
      for (int v = 0; v < kVectors; ++v)
        out[(v * args.a.rows) + row + (r * part)] = static_cast<T>(totals[r][v]);
    }
  }
}

template <typename T, int kBits>
auto MultiplierOf(std::int64_t vectors) {
  switch (vectors) {
    case 1: return MultiplyByVectors<T, kBits, 1>;
    case 2: return MultiplyByVectors<T, kBits, 2>;
    case 3: return MultiplyByVectors<T, kBits, 3>;
    default: return MultiplyByVectors<T, kBits, 4>;
  }
}

// Multiplies a range of the rows by a range of the vectors, four at a time.
void MultiplyRanges(const Stream& stream, const QuantizedProductArgs& args, std::int64_t first_row,
                    std::int64_t end_row, std::int64_t first_vector, std::int64_t end_vector) {
  const bool is_wide = args.dtype == DType::kFloat64;
  const auto of_8_bits = is_wide ? MultiplierOf<double, 8> : MultiplierOf<float, 8>;
  const auto of_4_bits = is_wide ? MultiplierOf<double, 4> : MultiplierOf<float, 4>;
  for (std::int64_t vector = first_vector; vector < end_vector; vector += 4) {
    const auto multiply = (args.a.bits == 8 ? of_8_bits : of_4_bits)(end_vector - vector);
    multiply(stream, args, first_row, end_row, vector);
  }
}

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {
namespace {

// Calls `task(first, count)` on ranges of all the matrix's blocks.
absl::Status ForEachBlockRange(Stream& stream, const QuantizedMatrix& matrix,
                               absl::FunctionRef<void(std::int64_t, std::int64_t)> task) {
  const BlockLayout layout(matrix);
  const std::int64_t blocks = matrix.rows * layout.groups;
  const std::int64_t step = CeilDiv(Threshold(256 * kKiB, 64), layout.codes);
  return stream.ForEach(CeilDiv(blocks, step), [&](std::int64_t i) {
    task(i * step, std::min(step, blocks - (i * step)));
  });
}

}  // namespace

HWY_EXPORT(EncodeBlocks);
HWY_EXPORT(DecodeBlocks);
HWY_EXPORT(MultiplyRanges);

absl::Status CpuStream::QuantizeRows(const QuantizedMatrix& matrix, const float* values) {
  return ForEachBlockRange(*this, matrix, [&](std::int64_t first, std::int64_t count) {
    HWY_DYNAMIC_DISPATCH(EncodeBlocks)(matrix, values, first, count);
  });
}

absl::Status CpuStream::DequantizeRows(const QuantizedMatrix& matrix, float* values) {
  return ForEachBlockRange(*this, matrix, [&](std::int64_t first, std::int64_t count) {
    HWY_DYNAMIC_DISPATCH(DecodeBlocks)(matrix, values, first, count);
  });
}

absl::Status CpuStream::QuantizedProduct(const QuantizedProductArgs& args) {
  // A task's rows stay in the cache while its vectors pass by, so memory gives them only once.
  const BlockLayout layout(args.a);
  const std::int64_t depth = layout.groups * layout.codes;
  const std::int64_t codes = std::clamp(args.a.rows * depth / 64, 96 * kKiB, 384 * kKiB);
  const std::int64_t rows = RoundUp(CeilDiv(Threshold(codes, 256), depth), 4);
  const std::int64_t vectors = Threshold(64, 8);
  const std::int64_t row_ranges = CeilDiv(args.a.rows, rows);
  return ForEach(row_ranges * CeilDiv(args.count, vectors), [&](std::int64_t task) {
    const std::int64_t row = task % row_ranges * rows;
    const std::int64_t vector = task / row_ranges * vectors;
    HWY_DYNAMIC_DISPATCH(MultiplyRanges)(*this, args, row, std::min(row + rows, args.a.rows),
                                         vector, std::min(vector + vectors, args.count));
  });
}

}  // namespace tensoryard::cpu
#endif
