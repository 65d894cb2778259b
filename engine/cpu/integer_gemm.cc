#include "engine/cpu/integer_gemm.h"

#include <algorithm>

#include "engine/cpu/product_tiles.h"

namespace tensoryard::cpu {
namespace {

constexpr std::int64_t kIntegerTile = 64;

// The tile of result `index` that starts at (`row`, `column`).
void MultiplyTile(const Stream& stream, const GemmArgs& args, std::int64_t index, std::int64_t row,
                  std::int64_t column, TileProduct across_lines) {
  using T = std::uint64_t;
  const auto at = [&](const GemmOperand& operand, std::int64_t i, std::int64_t j) {
    return static_cast<const T*>(operand.data)[operand.Offset(index, i, j)];
  };
  const std::int64_t rows = std::min(kIntegerTile, args.m - row);
  const std::int64_t columns = std::min(kIntegerTile, args.n - column);
  T* c = static_cast<T*>(args.c) + (((index * args.n) + column) * args.m) + row;
  for (std::int64_t j = 0; j < columns; ++j) std::fill_n(c + (j * args.m), rows, 0);
  T a[kIntegerTile * kIntegerTile];
  T b[kIntegerTile];
  T sums[kIntegerTile];
  for (std::int64_t first = 0; first < args.k && !stream.cancelled(); first += kIntegerTile) {
    const std::int64_t depth = std::min(kIntegerTile, args.k - first);
    for (std::int64_t k = 0; k < depth; ++k) {
      for (std::int64_t i = 0; i < rows; ++i) {
        a[(k * kIntegerTile) + i] = at(args.a, row + i, first + k);
      }
    }
    for (std::int64_t j = 0; j < columns; ++j) {
      for (std::int64_t k = 0; k < depth; ++k) b[k] = at(args.b, first + k, column + j);
      across_lines(rows, depth, a, kIntegerTile, b, sums);
      for (std::int64_t i = 0; i < rows; ++i) c[(j * args.m) + i] += sums[i];
    }
  }
}

// `count` columns of the results, which are numbered through the whole batch, an element at a time.
// The arguments are a copy, so that they stay in registers.
void MultiplyPlainly(const GemmArgs args, std::int64_t first, std::int64_t count) {
  using T = std::uint64_t;
  const std::int64_t a_step = args.a.Offset(0, 0, 1);
  const std::int64_t b_step = args.b.Offset(0, 1, 0);
  T* __restrict c = static_cast<T*>(args.c) + (first * args.m);
  for (std::int64_t index = first / args.n, j = first % args.n; count > 0; ++index, j = 0) {
    for (; j < args.n && count > 0; ++j, --count) {
      const T* b = static_cast<const T*>(args.b.data) + args.b.Offset(index, 0, j);
      for (std::int64_t i = 0; i < args.m; ++i) {
        const T* a = static_cast<const T*>(args.a.data) + args.a.Offset(index, i, 0);
        T sum = 0;
        for (std::int64_t k = 0; k < args.k; ++k) sum += a[k * a_step] * b[k * b_step];
        *c++ = sum;
      }
    }
  }
}

}  // namespace

absl::Status IntegerGemm(CpuStream& stream, const GemmArgs& args) {
  // For a tiny product, setting up a tile takes longer than the arithmetic. So does the call that a
  // tile makes for each column, if the columns are tiny.
  constexpr double kMostPlainWork = 128;
  constexpr double kMostPlainColumnWork = 32;
  const double column_work = static_cast<double>(args.m) * static_cast<double>(args.k);
  if (args.work() <= kMostPlainWork || column_work <= kMostPlainColumnWork) {
    const auto multiply = [&](std::int64_t first, std::int64_t count, std::byte*) {
      MultiplyPlainly(args, first, count);
      return absl::OkStatus();
    };
    return stream.TryEachRun({args.batch * args.n, 2 + column_work}, multiply);
  }
  const TileProduct across_lines = TilesFor(DType::kInt64).across_lines;
  const std::int64_t down = CeilDiv(args.m, kIntegerTile);
  const std::int64_t across = CeilDiv(args.n, kIntegerTile);
  const CpuStream::Items tiles = {args.batch * down * across,
                                  50 + (args.work() / static_cast<double>(4 * down * across))};
  return stream.TryEachRun(tiles, [&](std::int64_t first, std::int64_t count, std::byte*) {
    for (std::int64_t tile = first; tile < first + count; ++tile) {
      MultiplyTile(stream, args, tile / (down * across), tile % down * kIntegerTile,
                   tile / down % across * kIntegerTile, across_lines);
    }
    return absl::OkStatus();
  });
}

}  // namespace tensoryard::cpu
