#include <cblas.h>

#include <algorithm>
#include <limits>
#include <vector>

#include "engine/core/element_cast.h"
#include "engine/core/status.h"
#include "engine/cpu/blas_threads.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/product_tiles.h"

namespace tensoryard::cpu {
namespace {

// In multiply-adds. Below the first, threads cost more than they give; the second is what a core
// does between two checks for cancellation, about 60 ms.
constexpr double kWorkWorthThreads = 1 << 21;
constexpr double kPanelWork = 2e9;

// Part of one result in the batch.
struct Panel {
  std::int64_t index;
  std::int64_t row;
  std::int64_t rows;
  std::int64_t column;
  std::int64_t columns;
};

// Element (row, column) of op(operand) in matrix `index` of the batch.
template <typename T>
const T* At(const GemmOperand& operand, std::int64_t index, std::int64_t row, std::int64_t column) {
  if (operand.transpose) std::swap(row, column);
  return static_cast<const T*>(operand.data) + (index * operand.batch_stride) + row +
         (column * operand.leading);
}

template <typename T>
T* ResultAt(const GemmArgs& args, const Panel& panel) {
  return static_cast<T*>(args.c) + (((panel.index * args.n) + panel.column) * args.m) + panel.row;
}

template <typename T>
void BlasPanel(const GemmArgs& args, const Panel& panel) {
  const auto call = [&](auto gemm, auto one, auto zero) {
    gemm(CblasColMajor, args.a.transpose ? CblasTrans : CblasNoTrans,
         args.b.transpose ? CblasTrans : CblasNoTrans, static_cast<int>(panel.rows),
         static_cast<int>(panel.columns), static_cast<int>(args.k), one,
         At<T>(args.a, panel.index, panel.row, 0), static_cast<int>(args.a.leading),
         At<T>(args.b, panel.index, 0, panel.column), static_cast<int>(args.b.leading), zero,
         ResultAt<T>(args, panel), static_cast<int>(args.m));
  };
  const T one = Cast<T>(1);
  const T zero{};
  if constexpr (std::is_same_v<T, float>) call(cblas_sgemm, one, zero);
  if constexpr (std::is_same_v<T, double>) call(cblas_dgemm, one, zero);
  if constexpr (std::is_same_v<T, Complex<float>>) call(cblas_cgemm, &one, &zero);
  if constexpr (std::is_same_v<T, Complex<double>>) call(cblas_zgemm, &one, &zero);
}

double WorkPerMatrix(const GemmArgs& args) {
  return static_cast<double>(args.m * args.n) * static_cast<double>(args.k);
}

template <typename T>
absl::Status BlasGemm(CpuStream& stream, Team& team, const GemmArgs& args) {
  const std::int64_t longest = std::max({args.m, args.n, args.k, args.a.leading, args.b.leading});
  if (longest > std::numeric_limits<int>::max()) {
    return InvalidArgument("an extent or row stride of %d is more than BLAS can index (%d)",
                           longest, std::numeric_limits<int>::max());
  }
  const double work = WorkPerMatrix(args);
  if (work < kWorkWorthThreads || (args.batch >= 4L * team.size() && work < kPanelWork)) {
    const auto per_task = static_cast<std::int64_t>(kWorkWorthThreads / (work + 1024)) + 1;
    return stream.ForEach(CeilDiv(args.batch, per_task), [&](std::int64_t task) {
      const BlasThreads one;
      for (std::int64_t i = task * per_task; i < std::min(args.batch, (task + 1) * per_task); ++i) {
        BlasPanel<T>(args, {.index = i, .row = 0, .rows = args.m, .column = 0, .columns = args.n});
      }
    });
  }

  // Each panel packs one operand again, so panels stay wide enough for that not to show.
  const std::int64_t longer = std::max(args.m, args.n);
  const auto panels = static_cast<std::int64_t>(work / (kPanelWork * team.size())) + 1;
  const std::int64_t step = RoundUp(std::max<std::int64_t>(CeilDiv(longer, panels), 512), 64);
  for (std::int64_t i = 0; i < args.batch; ++i) {
    for (std::int64_t first = 0; first < longer; first += step) {
      TY_RETURN_IF_ERROR(stream.CancellationStatus());
      const Team::Token token(team);
      const BlasThreads threads(token);
      const std::int64_t count = std::min(step, longer - first);
      BlasPanel<T>(args, args.n == longer ? Panel{i, 0, args.m, first, count}
                                          : Panel{i, first, count, 0, args.n});
    }
  }
  return absl::OkStatus();
}

constexpr std::int64_t kIntegerTile = 64;

void IntegerPanel(const GemmArgs& args, const Panel& panel, TileProduct across_lines) {
  using T = std::uint64_t;
  T* c = ResultAt<T>(args, panel);
  for (std::int64_t j = 0; j < panel.columns; ++j) std::fill_n(c + (j * args.m), panel.rows, 0);
  T a[kIntegerTile * kIntegerTile];
  T b[kIntegerTile];
  T sums[kIntegerTile];
  for (std::int64_t first = 0; first < args.k; first += kIntegerTile) {
    const std::int64_t depth = std::min(kIntegerTile, args.k - first);
    for (std::int64_t k = 0; k < depth; ++k) {
      for (std::int64_t i = 0; i < panel.rows; ++i) {
        a[(k * kIntegerTile) + i] = *At<T>(args.a, panel.index, panel.row + i, first + k);
      }
    }
    for (std::int64_t j = 0; j < panel.columns; ++j) {
      for (std::int64_t k = 0; k < depth; ++k) {
        b[k] = *At<T>(args.b, panel.index, first + k, panel.column + j);
      }
      across_lines(panel.rows, depth, a, kIntegerTile, b, sums);
      for (std::int64_t i = 0; i < panel.rows; ++i) c[(j * args.m) + i] += sums[i];
    }
  }
}

absl::Status IntegerGemm(CpuStream& stream, const GemmArgs& args) {
  const TileProduct across_lines = TilesFor(DType::kInt64).across_lines;
  const std::int64_t down = CeilDiv(args.m, kIntegerTile);
  const std::int64_t across = CeilDiv(args.n, kIntegerTile);
  return stream.ForEach(args.batch * down * across, [&](std::int64_t task) {
    const std::int64_t row = task % down * kIntegerTile;
    const std::int64_t column = task / down % across * kIntegerTile;
    IntegerPanel(args,
                 {.index = task / (down * across),
                  .row = row,
                  .rows = std::min(kIntegerTile, args.m - row),
                  .column = column,
                  .columns = std::min(kIntegerTile, args.n - column)},
                 across_lines);
  });
}

}  // namespace

absl::Status CpuStream::Gemm(const GemmArgs& args) {
  if (args.accumulator == DType::kInt64) return IntegerGemm(*this, args);
  return VisitBlasType(args.accumulator,
                       [&]<typename T>(T) { return BlasGemm<T>(*this, team_, args); });
}

}  // namespace tensoryard::cpu
