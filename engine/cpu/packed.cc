// Triangles that are packed by columns.

#include <algorithm>
#include <array>

#include "engine/backend/device.h"
#include "engine/core/status.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/prefetch.h"
#include "engine/cpu/product_tiles.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/packed.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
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

// Adds kWays columns from `first` on to `sums`, each times its element of x, and in their order.
// The rows that they all have take one pass.
template <typename T>
void AddColumns(const PackedProductArgs& args, std::int64_t first, T* sums) {
  std::array<const T*, kWays> by_row;
  std::array<T, kWays> factors;
  const PackedColumn shortest(args, args.lower ? first + kWays - 1 : first);
  const std::int64_t end = shortest.top + shortest.length;
  for (int k = 0; k < kWays; ++k) {
    const PackedColumn column(args, first + k);
    by_row[k] = static_cast<const T*>(args.packed) + (column.start - column.top);
    factors[k] = static_cast<const T*>(args.x)[first + k];
    for (std::int64_t i = column.top; i < shortest.top; ++i)
      sums[i] = sums[i] + (factors[k] * by_row[k][i]);
    for (std::int64_t i = end; i < column.top + column.length; ++i)
      sums[i] = sums[i] + (factors[k] * by_row[k][i]);
  }
  constexpr std::int64_t kStep = 256 / sizeof(T);
  for (std::int64_t top = shortest.top; top < end; top += kStep) {
    for (const T* column : by_row) PrefetchAhead<kWays>(column + top, kStep);
    const std::int64_t bottom = std::min(end, top + kStep);
#if HWY_COMPILER_GCC_ACTUAL
#pragma GCC ivdep
#endif
    for (std::int64_t i = top; i < bottom; ++i) {
      T sum = sums[i];
      HWY_UNROLL(4)
      for (int k = 0; k < kWays; ++k) sum = sum + (factors[k] * by_row[k][i]);
      sums[i] = sum;
    }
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
  TY_RETURN_IF_ERROR(stream.ForEach(bands, [&](std::int64_t task) {
    // Each core takes its longer columns first, so that the cores finish together.
    const std::int64_t i = args.lower ? task : bands - 1 - task;
    std::fill_n(sums + (i * n), n, T{});
    const std::int64_t end = std::min(n, (i + 1) * band);
    std::int64_t j = i * band;
    for (; j + kWays <= end; j += kWays) AddColumns(args, j, sums + (i * n));
    for (; j < end; ++j) {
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

absl::Status PackedProduct(CpuStream& stream, const PackedProductArgs& args) {
  return VisitAccumulator(args.dtype,
                          [&]<typename T>(T) HWY_ATTR { return PackedProductAs<T>(stream, args); });
}

absl::Status PackedUpdate(CpuStream& stream, const PackedUpdateArgs& args) {
  return VisitAccumulator(args.dtype, [&]<typename T>(T) HWY_ATTR {
    return ForEachPackedColumn(stream, args.n, [&](std::int64_t j) HWY_ATTR {
      const PackedColumn column(args, j);
      const T* from = static_cast<const T*>(args.packed) + column.start;
      AddMultiple(column.length, from, static_cast<const T*>(args.y)[j],
                  static_cast<const T*>(args.x) + column.top,
                  static_cast<T*>(args.out) + column.start, from);
    });
  });
}

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {

HWY_EXPORT(PackedProduct);
HWY_EXPORT(PackedUpdate);

absl::Status CpuStream::PackedProduct(const PackedProductArgs& args) {
  return HWY_DYNAMIC_DISPATCH(PackedProduct)(*this, args);
}

absl::Status CpuStream::PackedUpdate(const PackedUpdateArgs& args) {
  return HWY_DYNAMIC_DISPATCH(PackedUpdate)(*this, args);
}

}  // namespace tensoryard::cpu
#endif
