#include "engine/cpu/narrow_gemm.h"

#include <algorithm>

#include "engine/backend/device.h"
#include "engine/core/status.h"
#include "hwy/cache_control.h"

#ifndef TENSORYARD_NARROW_GEMM_ONCE
#define TENSORYARD_NARROW_GEMM_ONCE
namespace tensoryard::cpu {

// out[i, j] = sum over k of narrow[i, k] * large[k, j], whichever of a and b each is.
struct NarrowProduct {
  explicit NarrowProduct(const GemmArgs& args)
      : is_flipped(args.n < args.m),
        narrow(is_flipped ? args.b : args.a),
        large(is_flipped ? args.a : args.b),
        width(std::min(args.m, args.n)),
        length(std::max(args.m, args.n)),
        depth(args.k) {
    narrow.transpose ^= is_flipped;
    large.transpose ^= is_flipped;
  }

  // A whole number of the widest vectors.
  std::int64_t PaddedWidth(std::int64_t item_size) const { return RoundUp(width, 64 / item_size); }

  bool is_flipped;
  GemmOperand narrow;
  GemmOperand large;
  std::int64_t width;
  std::int64_t length;
  std::int64_t depth;
};

inline constexpr std::int64_t kNarrowTileColumns = 8;

}  // namespace tensoryard::cpu
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/narrow_gemm.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// With three vectors, as many sums as there are registers for.
constexpr int kColumns = HWY_MAX_BYTES == 64 ? kNarrowTileColumns : kNarrowTileColumns / 2;

template <typename T>
struct Tile {
  const T* packed;  // Of the narrow operand: `padded` elements for each k.
  T* sums;          // As many for each j.
  std::int64_t padded;
  const T* large;
  std::int64_t leading;
  std::int64_t depth;
  std::int64_t columns;  // Any beyond these repeat the last.
};

template <typename T, bool kTransposed, int kVectors>
void AddTile(const Tile<T>& tile, std::int64_t row) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t kLanes = hn::MaxLanes(d);
  const std::int64_t step = kTransposed ? tile.leading : 1;
  const T* from[kColumns];
  hn::Vec<decltype(d)> sums[kColumns][kVectors];
  for (int j = 0; j < kColumns; ++j) {
    from[j] = tile.large +
              (std::min<std::int64_t>(j, tile.columns - 1) * (kTransposed ? 1 : tile.leading));
    for (auto& sum : sums[j]) sum = hn::Zero(d);
  }
  const T* packed = tile.packed + row;
  for (std::int64_t at = 0; at < tile.depth * step; at += step, packed += tile.padded) {
    if constexpr (kTransposed) hwy::Prefetch(from[0] + at + (192 / sizeof(T)));
    hn::Vec<decltype(d)> narrow[kVectors];
    for (int v = 0; v < kVectors; ++v) narrow[v] = hn::LoadU(d, packed + (v * kLanes));
    HWY_UNROLL(8)
    for (int j = 0; j < kColumns; ++j) {
      const auto factor = hn::Set(d, from[j][at]);
      for (int v = 0; v < kVectors; ++v) sums[j][v] = hn::MulAdd(narrow[v], factor, sums[j][v]);
    }
  }
  HWY_UNROLL(8)
  for (int j = 0; j < kColumns; ++j) {
    for (int v = 0; v < kVectors; ++v) {
      T* const to = tile.sums + (j * tile.padded) + row + (v * kLanes);
      hn::StoreU(hn::LoadU(d, to) + sums[j][v], d, to);
    }
  }
}

template <typename T, bool kTransposed>
void AddRows(const Tile<T>& tile, std::int64_t width) {
  constexpr std::int64_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());
  for (std::int64_t row = 0; row < width; row += 3 * kLanes) {
    const std::int64_t left = width - row;
    (left > 2 * kLanes ? AddTile<T, kTransposed, 3>
     : left > kLanes   ? AddTile<T, kTransposed, 2>
                       : AddTile<T, kTransposed, 1>)(tile, row);
  }
}

// Either way the large operand is read along its lines, a few of them at a time.
template <typename T>
void SumAs(const NarrowProduct& product, const T* packed, std::int64_t first, std::int64_t count,
           T* sums) {
  const std::int64_t padded = product.PaddedWidth(sizeof(T));
  const GemmOperand& large = product.large;
  const std::int64_t step = large.transpose ? 32 : 256;
  const auto tile = [&](std::int64_t j, std::int64_t k) {
    return Tile<T>{packed + (k * padded),
                   sums + (j * padded),
                   padded,
                   static_cast<const T*>(large.data) + large.Offset(0, k, first + j),
                   large.leading,
                   std::min(step, product.depth - k),
                   count - j};
  };
  std::fill_n(sums, RoundUp(count, kNarrowTileColumns) * padded, T{});
  for (std::int64_t k = 0; k < product.depth && large.transpose; k += step) {
    for (std::int64_t j = 0; j < count; j += kColumns) AddRows<T, true>(tile(j, k), product.width);
  }
  for (std::int64_t j = 0; j < count && !large.transpose; j += kColumns) {
    for (std::int64_t k = 0; k < product.depth; k += step)
      AddRows<T, false>(tile(j, k), product.width);
  }
}

void SumColumns(DType dtype, const NarrowProduct& product, const void* packed, std::int64_t first,
                std::int64_t count, void* sums) {
  VisitRealFloat(dtype, [&]<typename T>(T) {
    SumAs(product, static_cast<const T*>(packed), first, count, static_cast<T*>(sums));
  });
}

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {

HWY_EXPORT(SumColumns);

bool IsNarrow(const GemmArgs& args, int cores) {
  const NarrowProduct product(args);
  // Longer sums would lose more to rounding than BLAS's do, and be slow to cancel.
  constexpr std::int64_t kDeepest = 32 * kKiB;
  return args.batch == 1 && IsRealFloat(args.accumulator) && product.width <= 32 &&
         product.depth >= 128 && product.depth <= kDeepest && product.length >= 256L * cores &&
         product.depth * product.length >= 256 * kKiB;
}

template <typename T>
absl::Status NarrowGemmAs(CpuStream& stream, const GemmArgs& args, int cores) {
  const NarrowProduct product(args);
  const std::int64_t padded = product.PaddedWidth(sizeof(T));
  const std::int64_t line_bytes = padded * std::int64_t{sizeof(T)};
  TY_ASSIGN_OR_RETURN(const Block block, stream.device().Allocate(args.k * line_bytes, stream));
  T* const packed = reinterpret_cast<T*>(block.get());
  const auto* narrow = static_cast<const T*>(product.narrow.data);
  for (std::int64_t k = 0; k < args.k; ++k) {
    for (std::int64_t i = 0; i < padded; ++i)
      packed[(k * padded) + i] = i < product.width ? narrow[product.narrow.Offset(0, i, k)] : 0;
  }
  const std::int64_t widest = product.large.transpose ? 1024 : 256;
  const std::int64_t share = RoundUp(
      CeilDiv(product.length, RoundUp(CeilDiv(product.length, widest), cores)), kNarrowTileColumns);
  const auto task = [&](std::int64_t number, std::byte* scratch) {
    const std::int64_t first = number * share;
    const std::int64_t count = std::min(share, product.length - first);
    HWY_DYNAMIC_DISPATCH(SumColumns)(args.accumulator, product, packed, first, count, scratch);
    const auto [across, along] = product.is_flipped ? std::pair(args.m, 1L) : std::pair(1L, args.m);
    for (std::int64_t j = 0; j < count; ++j) {
      const T* sums = reinterpret_cast<const T*>(scratch) + (j * padded);
      for (std::int64_t i = 0; i < product.width; ++i)
        static_cast<T*>(args.c)[(i * across) + ((first + j) * along)] = sums[i];
    }
  };
  return stream.ForEachWithScratch(CeilDiv(product.length, share), share * line_bytes, task);
}

absl::Status NarrowGemm(CpuStream& stream, const GemmArgs& args, int cores) {
  return VisitRealFloat(args.accumulator,
                        [&]<typename T>(T) { return NarrowGemmAs<T>(stream, args, cores); });
}

}  // namespace tensoryard::cpu
#endif
