#include "engine/cpu/bfloat16_gemm.h"

#include <algorithm>
#include <limits>

#include "engine/backend/core_turn.h"
#include "engine/cpu/bfloat16_tiles.h"
#include "engine/cpu/converter.h"

namespace tensoryard::cpu {
namespace {

// Cuts each result into tiles. A task takes all the terms of a tile, and then rounds its sums.
class TiledProduct {
 public:
  TiledProduct(const GemmArgs& args, int cores) : args_(args) {
    // A tile's rows stay in L2 while its columns pass.
    std::int64_t down = CeilDiv(args.m, Threshold(192, 64));
    std::int64_t across = CeilDiv(args.n, Threshold(768, 32));
    // A few tiles are cut smaller until the cores get equal numbers of them.
    const auto is_uneven = [&](std::int64_t tiles) {
      return tiles < 8L * cores && tiles % cores != 0;
    };
    while (is_uneven(args.batch * down * across) && std::max(args.m / down, args.n / across) >= 64)
      ++(args.m / down > args.n / across ? down : across);
    height_ = RoundUp(CeilDiv(args.m, down), BFloat16Tile::kMultiple);
    width_ = RoundUp(CeilDiv(args.n, across), BFloat16Tile::kMultiple);
  }

  absl::Status Run(CpuStream& stream) const {
    constexpr double kProductsInANanosecond = 100;
    const CpuStream::Items tiles = {
        .count = args_.batch * tiles_down() * tiles_across(),
        .nanoseconds = static_cast<double>(height_ * width_) * static_cast<double>(args_.k) /
                       kProductsInANanosecond,
        .scratch_bytes =
            4 * ((height_ * width_) + ((height_ + width_) * RoundUp(CeilDiv(terms_at_once_, 2),
                                                                    BFloat16Tile::kMultiple)))};
    return stream.TryEachRun(tiles,
                             [&](std::int64_t first, std::int64_t count, std::byte* scratch) {
                               for (std::int64_t i = first; i < first + count; ++i)
                                 Multiply(stream, i, scratch);
                               return absl::OkStatus();
                             });
  }

 private:
  std::int64_t tiles_down() const { return CeilDiv(args_.m, height_); }
  std::int64_t tiles_across() const { return CeilDiv(args_.n, width_); }

  void Multiply(const Stream& stream, std::int64_t number, std::byte* scratch) const {
    const std::int64_t row = number % tiles_down() * height_;
    const std::int64_t column = number / tiles_down() % tiles_across() * width_;
    const std::int64_t index = number / tiles_down() / tiles_across();
    const GemmOperand& a = args_.a;
    const GemmOperand& b = args_.b;
    BFloat16Tile tile = {
        .rows = {nullptr, std::min(height_, args_.m - row), a.Offset(0, 1, 0), a.Offset(0, 0, 1)},
        .columns = {nullptr, std::min(width_, args_.n - column), b.Offset(0, 0, 1),
                    b.Offset(0, 1, 0)},
        .sums = reinterpret_cast<float*>(scratch),
        .sums_pitch = height_,
        .panels = reinterpret_cast<std::uint32_t*>(scratch) + (height_ * width_)};
    for (std::int64_t done = 0; done < args_.k; done += terms_at_once_) {
      CoreTurn::GiveWayIfAsked();
      if (stream.cancelled()) return;
      tile.rows.data = static_cast<const BFloat16*>(a.data) + a.Offset(index, row, done);
      tile.columns.data = static_cast<const BFloat16*>(b.data) + b.Offset(index, done, column);
      tile.terms = std::min(terms_at_once_, args_.k - done);
      tile.adds = done > 0;
      MultiplyBFloat16Tile(tile);
    }
    // Whole columns with no gaps between them are rounded in one call.
    const std::int64_t columns_per_call = height_ == args_.m ? tile.columns.count : 1;
    for (std::int64_t j = 0; j < tile.columns.count; j += columns_per_call) {
      const std::int64_t first = (((index * args_.n) + column + j) * args_.m) + row;
      round_(static_cast<std::byte*>(args_.c) + (first * ItemSize(out_dtype_)),
             tile.sums + (j * height_), columns_per_call * tile.rows.count);
    }
  }

  const GemmArgs& args_;
  const std::int64_t terms_at_once_ = std::min(args_.k, Threshold(512, 16));
  const DType out_dtype_ = args_.narrows ? DType::kBFloat16 : DType::kFloat32;
  const Converter round_{out_dtype_, DType::kFloat32};
  std::int64_t height_;
  std::int64_t width_;
};

}  // namespace

bool IsBFloat16GemmQuick(std::int64_t m, std::int64_t n, std::int64_t k) {
  // A small result has too few tiles to share long sums out among the cores.
  if (k > 128 * std::max(m, n)) return false;
  constexpr std::int64_t kNever = std::numeric_limits<std::int64_t>::max();
  return std::min({m, n, k}) >= Threshold(HasQuickPairProducts() ? 32 : kNever, 3);
}

absl::Status BFloat16Gemm(CpuStream& stream, const GemmArgs& args) {
  return TiledProduct(args, stream.cores()).Run(stream);
}

}  // namespace tensoryard::cpu
