// Matrix products, mostly through BLAS, which each core calls on a part of its own. The parts
// depend only on the shapes and the size of the team. BLAS rounds the edges of a part differently
// from its middle, so its own threads would make the last bits depend on how many cores happened to
// be free.

#include <algorithm>
#include <cmath>

#include "engine/backend/core_turn.h"
#include "engine/backend/device.h"
#include "engine/core/status.h"
#include "engine/cpu/banded_gemm.h"
#include "engine/cpu/bfloat16_gemm.h"
#include "engine/cpu/blas.h"
#include "engine/cpu/blas_threads.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/direct_gemm.h"
#include "engine/cpu/integer_gemm.h"
#include "engine/cpu/narrow_gemm.h"
#include "engine/cpu/row_copy.h"
#include "engine/cpu/stacks.h"
#include "engine/cpu/tiny_matrices.h"

namespace tensoryard::cpu {
namespace {

// In multiply-adds. Below the first, threads cost more than they give; the second is a core's share
// of a panel; the third is what a core does between two checks for cancellation, 30 to 70 ms.
constexpr double kWorkWorthThreads = 1 << 21;
constexpr double kPanelWork = 2e9;
constexpr std::int64_t kStepWork = 1'500'000'000;
// Each panel packs one operand again, so panels stay wide enough for that not to show.
constexpr std::int64_t kNarrowestPanel = 512;
// BLAS is fastest on sides that are a multiple of this.
constexpr std::int64_t kTileMultiple = 16;

struct Span {
  std::int64_t first;
  std::int64_t count;
};

// Part `i` of [0, total), cut into parts of `length`.
Span PartOf(std::int64_t total, std::int64_t length, std::int64_t i) {
  return {i * length, std::min(length, total - (i * length))};
}

// The time of one product, in real multiply-adds. To write a result takes as long as several.
double TimeOf(const GemmArgs& args) {
  constexpr std::int64_t kWritingResult = 8;
  const double terms =
      static_cast<double>(args.m * args.n) * static_cast<double>(args.k + kWritingResult);
  return IsComplex(args.accumulator) ? 4 * terms : terms;
}

// The longest side of a product that is faster without BLAS's copies.
constexpr std::int64_t kLongestDirectSide = 96;

bool FillsVectors(const GemmArgs& args) { return args.m >= DirectRowsInVector(args.accumulator); }

// To transpose a few rows of `a` would take longer than all of BLAS's product.
bool HasSmallResult(const GemmArgs& args) {
  return IsRealFloat(args.accumulator) && std::max(args.m, args.n) <= kLongestDirectSide &&
         (FillsVectors(args) || !args.a.transpose);
}

// Sets `to` to some terms of product `index`, which HasSmallResult, or adds them to it.
template <typename T>
void SumDirectly(const GemmArgs& args, std::int64_t index, Span depth, bool add, bool is_lower,
                 T* to) {
  // The columns of `a` must be dense, and stay in L1 while every column of `b` passes.
  alignas(64) T turned[24 * kKiB / sizeof(T)];
  const std::int64_t step =
      depth.count <= 32 ? depth.count
                        : std::min({depth.count, std::ssize(turned) / args.m, std::int64_t{256}});
  const auto part_of = [&](const GemmOperand& operand, std::int64_t row, std::int64_t column) {
    return static_cast<const T*>(operand.data) + operand.Offset(index, row, column);
  };
  const auto bytes = [](const T* from, std::int64_t count) {
    return std::as_bytes(std::span(from, count));
  };
  for (std::int64_t done = 0; done < depth.count; done += step) {
    const std::int64_t k = depth.first + done;
    DirectProduct product = {.dtype = args.accumulator,
                             .m = args.m,
                             .n = args.n,
                             .k = std::min(step, depth.count - done),
                             .a = part_of(args.a, 0, k),
                             .lda = args.a.leading,
                             .b = args.b,
                             .c = to,
                             .ldc = args.m,
                             .adds = add || done > 0,
                             .is_lower = is_lower};
    product.b.data = part_of(args.b, k, 0);
    if (k + step < args.k) {
      const std::int64_t next = std::min(step, args.k - k - step);
      if (!args.a.transpose && args.a.leading == args.m)
        product.upcoming[0] = bytes(part_of(args.a, 0, k + step), args.m * next);
      if (args.b.transpose && args.b.leading == args.n && !is_lower)
        product.upcoming[1] = bytes(part_of(args.b, k + step, 0), args.n * next);
    } else if (index + 1 < args.batch) {
      product.upcoming = {bytes(part_of(args.a, 0, 0) + args.a.batch_stride, args.m * step),
                          bytes(part_of(args.b, 0, 0) + args.b.batch_stride, args.n * step),
                          bytes(to + (args.m * args.n), args.m * args.n)};
    }
    if (args.a.transpose) {
      CopyTransposed(sizeof(T), product.k, args.m, turned, args.m, product.a, product.lda);
      product.a = turned;
      product.lda = args.m;
    }
    MultiplyDirectly(product);
  }
}

// One product of a batch.
template <typename T>
class Product {
 public:
  Product(CpuStream& stream, Team& team, const GemmArgs& args, std::int64_t index)
      : stream_(stream),
        team_(team),
        args_(args),
        index_(index),
        c_(static_cast<T*>(args.c) + (index * args.m * args.n)) {}

  void OnThisThread() const {
    if (is_small_) return SumDirectly(args_, index_, {0, args_.k}, false, false, c_);
    const BlasThreads one;
    Tile({0, args_.m}, {0, args_.n});
  }

  absl::Status OnAllCores() const {
    const auto [shorter, longer] = std::minmax(args_.m, args_.n);
    const std::int64_t many = 2 * kNarrowestPanel * team_.size();
    if (longer <= 1024 && args_.k >= std::max(4 * longer, many)) return ByDepth();
    if (shorter <= 1024 && longer >= 4 * many) {
      // BLAS clears a result before it adds to it, so these panels are kept within cache.
      const std::int64_t width = std::max(kNarrowestPanel, 32 * kKiB / std::max(shorter, args_.k));
      const std::int64_t step = RoundUp(width, 64);
      return args_.n >= args_.m ? ByTiles(args_.m, step) : ByTiles(step, args_.n);
    }
    const auto worth_a_thread = static_cast<std::int64_t>(
        std::min<double>(2 * TimeOf(args_) / kWorkWorthThreads, team_.size()));
    const std::int64_t parts = std::max(longer / many * team_.size(), worth_a_thread);
    return IsGram() ? GramByPanels(parts) : BySquarestTiles(parts);
  }

 private:
  // op(operand) from (row, column) on.
  BlasInput<T> From(const GemmOperand& operand, std::int64_t row, std::int64_t column) const {
    return {.data = static_cast<const T*>(operand.data) + operand.Offset(index_, row, column),
            .leading = operand.leading,
            .operation = !operand.transpose  ? CblasNoTrans
                         : operand.conjugate ? CblasConjTrans
                                             : CblasTrans};
  }

  // Whether this is a matrix times its own adjoint, which takes half the work.
  bool IsGram() const {
    const GemmOperand& a = args_.a;
    const GemmOperand& b = args_.b;
    return From(a, 0, 0).data == From(b, 0, 0).data && a.leading == b.leading &&
           args_.m == args_.n && a.transpose != b.transpose &&
           (!kIsComplex<T> || a.conjugate || b.conjugate);
  }

  // Every term for part of the result.
  void Tile(Span rows, Span columns) const {
    const ResultPart part = {rows.first, rows.count, columns.first, columns.count};
    if (IsBanded(args_, part)) return MultiplyBanded(stream_, args_, index_, part);
    InSteps({0, args_.k}, rows.count * columns.count, [&](Span depth, bool add) {
      BlasGemm(rows.count, columns.count, depth.count, 1, From(args_.a, rows.first, depth.first),
               From(args_.b, depth.first, columns.first), add ? 1 : 0,
               c_ + (columns.first * args_.m) + rows.first, args_.m);
    });
  }

  // Some terms for all of the result, or for its lower triangle if IsGram.
  void Terms(Span depth, bool add, T* to) const {
    if (is_small_) return SumDirectly(args_, index_, depth, add, IsGram(), to);
    const BlasInput<T> a = From(args_.a, 0, depth.first);
    // For a few real columns, BLAS takes the whole product in less time than its triangle.
    if (IsGram() && (kIsComplex<T> || args_.n >= 8))
      return BlasGram(args_.n, depth.count, a, add ? 1 : 0, to, args_.n);
    BlasGemm(args_.m, args_.n, depth.count, 1, a, From(args_.b, depth.first, 0), add ? 1 : 0, to,
             args_.m);
  }

  // Calls `sum(part, is_not_first)` on parts of `depth`, until the stream is cancelled. Each term
  // takes a core `work` multiply-adds.
  void InSteps(Span depth, std::int64_t work, absl::FunctionRef<void(Span, bool)> sum) const {
    // For a tiny result, some of BLAS's kernels add all the terms of a call one after another.
    // Short calls keep the rounding error of that from growing with the depth.
    const std::int64_t step = work <= 2 * kKiB ? 512 : RoundUp((kStepWork / work) + 1, 256);
    for (std::int64_t i = 0; i * step < depth.count && !stream_.cancelled(); ++i) {
      CoreTurn::GiveWayIfAsked();
      const Span part = PartOf(depth.count, step, i);
      sum({depth.first + part.first, part.count}, i > 0);
    }
  }

  absl::Status ByTiles(std::int64_t height, std::int64_t width) const {
    const std::int64_t down = CeilDiv(args_.m, height);
    return stream_.ForEach(down * CeilDiv(args_.n, width), [&](std::int64_t i) {
      const BlasThreads one;
      Tile(PartOf(args_.m, height, i % down), PartOf(args_.n, width, i / down));
    });
  }

  // Each tile packs its rows of `a` and its columns of `b` again, which square tiles do least.
  absl::Status BySquarestTiles(std::int64_t tiles) const {
    const auto packed = [&](std::int64_t down) {
      return (down * args_.n) + (tiles / down * args_.m);
    };
    std::int64_t best = 1;
    for (std::int64_t down = 2; down <= tiles; ++down) {
      if (tiles % down == 0 && packed(down) < packed(best)) best = down;
    }
    return ByTiles(RoundUp(CeilDiv(args_.m, best), kTileMultiple),
                   RoundUp(CeilDiv(args_.n, tiles / best), kTileMultiple));
  }

  // For a small result of long sums: each task sums a share of the terms.
  absl::Status ByDepth() const {
    const std::int64_t count = args_.m * args_.n;
    const std::int64_t bytes = count * std::int64_t{sizeof(T)};
    const std::int64_t wanted = std::min({4 * kMiB / bytes, args_.k / 2048, std::int64_t{64}});
    const std::int64_t share =
        CeilDiv(args_.k, RoundUp(std::max<std::int64_t>(wanted, 1), team_.size()));
    const std::int64_t shares = CeilDiv(args_.k, share);
    TY_ASSIGN_OR_RETURN(const Block scratch,
                        stream_.device().Allocate((shares - 1) * bytes, stream_));
    const auto sums = [&](std::int64_t i) {
      return i == 0 ? c_ : reinterpret_cast<T*>(scratch.get()) + ((i - 1) * count);
    };
    TY_RETURN_IF_ERROR(stream_.ForEach(shares, [&](std::int64_t i) {
      const BlasThreads one;
      InSteps(PartOf(args_.k, share, i), count,
              [&](Span depth, bool add) { Terms(depth, add, sums(i)); });
    }));
    const bool is_gram = IsGram();
    TY_RETURN_IF_ERROR(ForEachColumn(shares, [&](std::int64_t column) {
      const std::int64_t end = (column + 1) * args_.m;
      for (std::int64_t i = 1; i < shares; ++i) {
        const T* more = sums(i);
        for (std::int64_t at = (column * args_.m) + (is_gram ? column : 0); at < end; ++at) {
          c_[at] = c_[at] + more[at];
        }
      }
    }));
    return is_gram ? MirrorLowerTriangle() : absl::OkStatus();
  }

  // Cuts the lower triangle into runs of columns that have equal areas.
  absl::Status GramByPanels(std::int64_t panels) const {
    const std::int64_t n = args_.n;
    const auto start_of = [&](std::int64_t i) {
      const double left = std::sqrt(static_cast<double>(panels - i) / static_cast<double>(panels));
      const std::int64_t start = n - static_cast<std::int64_t>(left * static_cast<double>(n));
      return std::min(RoundUp(start, kTileMultiple), n);
    };
    TY_RETURN_IF_ERROR(stream_.ForEach(panels, [&](std::int64_t i) {
      const std::int64_t first = start_of(i);
      const std::int64_t end = start_of(i + 1);
      if (first == end) return;
      const BlasThreads one;
      InSteps({0, args_.k}, (end - first) * (end - first) / 2, [&](Span depth, bool add) {
        BlasGram(end - first, depth.count, From(args_.a, first, depth.first), add ? 1 : 0,
                 c_ + (first * n) + first, n);
      });
      if (end < n) Tile({end, n - end}, {first, end - first});
    }));
    return MirrorLowerTriangle();
  }

  absl::Status MirrorLowerTriangle() const {
    constexpr std::int64_t kTile = 32;
    const std::int64_t n = args_.n;
    const std::int64_t band = RoundUp(CeilDiv(64 * kKiB, n), kTile);
    return stream_.ForEach(CeilDiv(n, band), [&](std::int64_t i) {
      const Span columns = PartOf(n, band, i);
      for (std::int64_t top = 0; top < columns.first + columns.count; top += kTile) {
        for (std::int64_t column = columns.first; column < columns.first + columns.count;
             ++column) {
          for (std::int64_t row = top; row < std::min(top + kTile, column); ++row) {
            c_[(column * n) + row] = Conjugate(c_[(row * n) + column]);
          }
        }
      }
    });
  }

  // For work that touches each element of a column `passes` times.
  absl::Status ForEachColumn(std::int64_t passes,
                             absl::FunctionRef<void(std::int64_t)> task) const {
    const std::int64_t step = CeilDiv(128 * kKiB, passes * args_.m);
    return stream_.ForEach(CeilDiv(args_.n, step), [&](std::int64_t i) {
      const Span columns = PartOf(args_.n, step, i);
      for (std::int64_t j = 0; j < columns.count; ++j) task(columns.first + j);
    });
  }

  CpuStream& stream_;
  Team& team_;
  const GemmArgs& args_;
  const std::int64_t index_;
  T* const c_;
  const bool is_small_ = HasSmallResult(args_);
};

template <typename T>
absl::Status GemmAs(CpuStream& stream, Team& team, const GemmArgs& args) {
  TY_RETURN_IF_ERROR(CheckBlasIndices({args.m, args.n, args.k, args.a.leading, args.b.leading}));
  const double work = TimeOf(args);
  if (work < kWorkWorthThreads || (args.batch >= 4L * team.size() && work < kPanelWork)) {
    const auto per_task = static_cast<std::int64_t>(kWorkWorthThreads / (work + 1024)) + 1;
    return stream.ForEach(CeilDiv(args.batch, per_task), [&](std::int64_t task) {
      const Span some = PartOf(args.batch, per_task, task);
      for (std::int64_t i = 0; i < some.count; ++i) {
        Product<T>(stream, team, args, some.first + i).OnThisThread();
      }
    });
  }
  for (std::int64_t i = 0; i < args.batch; ++i) {
    TY_RETURN_IF_ERROR(Product<T>(stream, team, args, i).OnAllCores());
  }
  return absl::OkStatus();
}

TinyKernels::Kernel<GemmArgs> TinyProductFor(const GemmArgs& args) {
  constexpr double kMostWork = 1000;
  // Lines with gaps between them are loaded one by one, which does not pay for many.
  const auto loads_quickly = [](const GemmOperand& operand, std::int64_t rows,
                                std::int64_t columns) {
    if (operand.transpose) std::swap(rows, columns);
    return columns <= 32 || operand.leading == rows;
  };
  if (args.work() > (HasSmallResult(args) && FillsVectors(args) ? kMostWork / 4 : kMostWork) ||
      args.a.conjugate || args.b.conjugate || !loads_quickly(args.a, args.m, args.k) ||
      !loads_quickly(args.b, args.k, args.n))
    return nullptr;
  return TinyKernelsFor(args.input_dtype, args.batch,
                        std::max({args.m * args.k, args.k * args.n, args.m * args.n}))
      .multiply;
}

}  // namespace

absl::Status CpuStream::Gemm(const GemmArgs& args) {
  if (args.accumulator == DType::kInt64) return IntegerGemm(*this, args);
  if (args.input_dtype == DType::kBFloat16) return BFloat16Gemm(*this, args);
  if (const auto tiny = TinyProductFor(args)) {
    return ForEachRunOfMatrices(*this, {args.batch, args.work()},
                                [&](auto first, auto count) { return tiny(args, first, count); })
        .status();
  }
  if (IsNarrow(args, team_.size())) return NarrowGemm(*this, args, team_.size());
  return VisitBlasType(args.accumulator,
                       [&]<typename T>(T) { return GemmAs<T>(*this, team_, args); });
}

}  // namespace tensoryard::cpu
