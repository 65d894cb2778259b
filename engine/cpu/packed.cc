// Triangles that are packed by columns.

#include <algorithm>

#include "engine/backend/device.h"
#include "engine/core/status.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/prefetch.h"
#include "engine/cpu/product_tiles.h"

namespace tensoryard::cpu {
namespace {

struct PackedColumn {
  PackedColumn(const PackedArgs& args, std::int64_t j)
      : start(args.lower ? (j * args.n) - (j * (j - 1) / 2) : j * (j + 1) / 2),
        top(args.lower ? j : 0),
        length(args.lower ? args.n - j : j + 1) {}
  // Without its diagonal element if that is taken as 1.
  PackedColumn(const PackedProductArgs& args, std::int64_t j)
      : PackedColumn(static_cast<const PackedArgs&>(args), j) {
    if (!args.has_unit_diagonal) return;
    --length;
    start += args.lower ? 1 : 0;
    top += args.lower ? 1 : 0;
  }

  std::int64_t start;  // In the packed array.
  std::int64_t top;    // Its first row.
  std::int64_t length;
};

// to = from + factor * line, where `to` may be `from`.
template <typename T>
void AddMultiple(std::int64_t count, const T* from, T factor, const T* line, T* to,
                 const T* streamed) {
  constexpr std::int64_t kStep = 256 / sizeof(T);
  for (std::int64_t first = 0; first < count; first += kStep) {
    PrefetchAhead(streamed + first, kStep);
    const std::int64_t end = std::min(count, first + kStep);
#if HWY_COMPILER_GCC_ACTUAL
#pragma GCC ivdep
#endif
    for (std::int64_t i = first; i < end; ++i) to[i] = from[i] + (factor * line[i]);
  }
}

absl::Status ForEachPackedColumn(CpuStream& stream, std::int64_t n,
                                 absl::FunctionRef<void(std::int64_t)> task) {
  return stream.TryEachRun({n, static_cast<double>(n) / 4},
                           [&](std::int64_t first, std::int64_t count, std::byte*) {
                             for (std::int64_t j = first; j < first + count; ++j) task(j);
                             return absl::OkStatus();
                           });
}

template <typename T>
absl::Status PackedProductAs(CpuStream& stream, const PackedProductArgs& args) {
  const std::int64_t n = args.n;
  const T* packed = static_cast<const T*>(args.packed);
  const T* x = static_cast<const T*>(args.x);
  T* out = static_cast<T*>(args.out);
  for (std::int64_t i = 0; i < n; ++i) out[i] = args.has_unit_diagonal ? x[i] : T{};
  if (args.transpose) {
    const auto dot = TilesFor(args.dtype).dot;
    return ForEachPackedColumn(stream, n, [&](std::int64_t j) {
      const PackedColumn column(args, j);
      T sum = {};
      if (column.length > 0) dot(column.length, packed + column.start, x + column.top, &sum);
      out[j] = out[j] + sum;
    });
  }
  // Each band of columns has sums of its own, so the order of additions depends on n alone.
  const std::int64_t band = std::max(Threshold(256, 2), CeilDiv(n, 256));
  const std::int64_t bands = CeilDiv(n, band);
  TY_ASSIGN_OR_RETURN(const Block memory,
                      stream.device().Allocate(bands * n * std::int64_t{sizeof(T)}, stream));
  T* const sums = reinterpret_cast<T*>(memory.get());
  TY_RETURN_IF_ERROR(stream.ForEach(bands, [&](std::int64_t i) {
    std::fill_n(sums + (i * n), n, T{});
    for (std::int64_t j = i * band; j < std::min(n, (i + 1) * band); ++j) {
      const PackedColumn column(args, j);
      T* const own = sums + (i * n) + column.top;
      AddMultiple(column.length, own, x[j], packed + column.start, own, packed + column.start);
    }
  }));
  for (const T* own = sums; own < sums + (bands * n); own += n) {
    for (std::int64_t i = 0; i < n; ++i) out[i] = out[i] + own[i];
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CpuStream::PackedUpdate(const PackedUpdateArgs& args) {
  return VisitAccumulator(args.dtype, [&]<typename T>(T) {
    return ForEachPackedColumn(*this, args.n, [&](std::int64_t j) {
      const PackedColumn column(args, j);
      const T* from = static_cast<const T*>(args.packed) + column.start;
      AddMultiple(column.length, from, static_cast<const T*>(args.y)[j],
                  static_cast<const T*>(args.x) + column.top,
                  static_cast<T*>(args.out) + column.start, from);
    });
  });
}

absl::Status CpuStream::PackedProduct(const PackedProductArgs& args) {
  return VisitAccumulator(args.dtype,
                          [&]<typename T>(T) { return PackedProductAs<T>(*this, args); });
}

}  // namespace tensoryard::cpu
