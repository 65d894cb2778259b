#include "engine/cpu/narrow_gemm.h"

#include <algorithm>

#include "engine/backend/device.h"
#include "engine/core/status.h"
#include "engine/cpu/direct_gemm.h"

namespace tensoryard::cpu {
namespace {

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

// A multiple of the columns that MultiplyDirectly takes at a time.
constexpr std::int64_t kNarrowTileColumns = 8;

// Sums `count` columns of the result from `first` on. Both `packed`, which is the narrow operand,
// and `sums` have columns of the padded width.
template <typename T>
void SumColumns(DType dtype, const NarrowProduct& product, const T* packed, std::int64_t first,
                std::int64_t count, T* sums) {
  const std::int64_t padded = product.PaddedWidth(sizeof(T));
  const GemmOperand& large = product.large;
  // Either way the large operand is read along its lines, a few of them at a time.
  const std::int64_t depth = large.transpose ? 32 : 256;
  const std::int64_t columns = large.transpose ? count : kNarrowTileColumns;
  for (std::int64_t j = 0; j < count; j += columns) {
    for (std::int64_t k = 0; k < product.depth; k += depth) {
      GemmOperand part = large;
      part.data = static_cast<const T*>(large.data) + large.Offset(0, k, first + j);
      MultiplyDirectly({.dtype = dtype,
                        .m = RoundUp(product.width, DirectRowsInVector(dtype)),
                        .n = std::min(columns, count - j),
                        .k = std::min(depth, product.depth - k),
                        .a = packed + (k * padded),
                        .lda = padded,
                        .b = part,
                        .c = sums + (j * padded),
                        .ldc = padded,
                        .adds = k > 0});
    }
  }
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
    SumColumns(args.accumulator, product, packed, first, count, reinterpret_cast<T*>(scratch));
    const auto [across, along] = product.is_flipped ? std::pair(args.m, 1L) : std::pair(1L, args.m);
    for (std::int64_t j = 0; j < count; ++j) {
      const T* sums = reinterpret_cast<const T*>(scratch) + (j * padded);
      for (std::int64_t i = 0; i < product.width; ++i)
        static_cast<T*>(args.c)[(i * across) + ((first + j) * along)] = sums[i];
    }
  };
  return stream.ForEachWithScratch(CeilDiv(product.length, share), share * line_bytes, task);
}

}  // namespace

bool IsNarrow(const GemmArgs& args, int cores) {
  const NarrowProduct product(args);
  // Longer sums would lose more to rounding than BLAS's do, and be slow to cancel.
  constexpr std::int64_t kDeepest = 32 * kKiB;
  return args.batch == 1 && IsRealFloat(args.accumulator) && product.width <= 32 &&
         product.depth >= 128 && product.depth <= kDeepest && product.length >= 256L * cores &&
         product.depth * product.length >= 256 * kKiB;
}

absl::Status NarrowGemm(CpuStream& stream, const GemmArgs& args, int cores) {
  return VisitRealFloat(args.accumulator,
                        [&]<typename T>(T) { return NarrowGemmAs<T>(stream, args, cores); });
}

}  // namespace tensoryard::cpu
