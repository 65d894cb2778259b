// dot and gemv. Both are bound by memory, where our own tiles keep pace with BLAS, and they add
// what BLAS lacks: 16-bit input, pairwise sums, and the same bits on any number of threads.

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "engine/backend/device.h"
#include "engine/backend/gemv_epilogue.h"
#include "engine/backend/thresholds.h"
#include "engine/core/status.h"
#include "engine/cpu/converter.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/product_tiles.h"
#include "engine/cpu/wide_dot.h"

namespace tensoryard::cpu {
namespace {

constexpr std::int64_t kTileLineBytes = 16 * kKiB;
// The sums of a line of 16-bit floats are twice its size.
constexpr std::int64_t kTileOutputBytes = 2 * kTileLineBytes;
// Along a line, each vector lane sums only a share of a tile's depth.
constexpr std::int64_t kDepthAlongLines = 8192;
constexpr std::int64_t kDepthAcrossLines = 128;
constexpr std::int64_t kProductsPerTask = 128 * kKiB;
constexpr std::int64_t kTasksWanted = 64;

// `outputs` sums of `depth` products each, computed in tiles of at most the given size.
struct Tiling {
  std::int64_t outputs;
  std::int64_t depth;
  std::int64_t tile_outputs;
  std::int64_t tile_depth;
  // With several vectors a tile is narrower, so that all of its sums fit in this.
  std::int64_t tile_bytes = kTileOutputBytes;
};

struct Range {
  std::int64_t first;
  std::int64_t count;
};

// Room for the sums of a tile. Only those of several vectors can be too many for the stack.
template <typename T>
class TileSums {
 public:
  explicit TileSums(std::int64_t count) {
    if (count > std::ssize(few_)) many_ = std::make_unique_for_overwrite<Many>();
  }
  T* get() { return many_ == nullptr ? few_ : many_->sums; }

 private:
  struct Many {
    alignas(64) T sums[kMostBytesAcrossLines / sizeof(T)];
  };

  alignas(64) T few_[kTileOutputBytes / sizeof(T)];
  std::unique_ptr<Many> many_;
};

// A balanced tree over a range. It halves at multiples of `unit`, down to leaves of `longest_leaf`
// at most. A tree with longer leaves is the top of the one with shorter leaves.
struct Tree {
  bool IsLeaf(Range range) const { return range.count <= longest_leaf; }
  std::array<Range, 2> Halves(Range range) const {
    const std::int64_t half = RoundUp(range.count / 2, unit);
    return {{{range.first, half}, {range.first + half, range.count - half}}};
  }
  void AppendLeaves(Range range, std::vector<Range>& leaves) const {
    if (IsLeaf(range)) return leaves.push_back(range);
    for (const Range half : Halves(range)) AppendLeaves(half, leaves);
  }

  std::int64_t unit;
  std::int64_t longest_leaf = unit;
};

// Adds up, as the tree says, what `leaf(range, out)` gives for each of its leaves, in order.
template <typename T>
void SumPairwise(Range depth, Tree tree, std::int64_t outputs, T* out,
                 absl::FunctionRef<void(Range, T*)> leaf) {
  if (tree.IsLeaf(depth)) return leaf(depth, out);
  const std::array<Range, 2> halves = tree.Halves(depth);
  SumPairwise(halves[0], tree, outputs, out, leaf);
  TileSums<T> room(outputs);
  T* const second = room.get();
  SumPairwise(halves[1], tree, outputs, second, leaf);
  for (std::int64_t i = 0; i < outputs; ++i) out[i] = out[i] + second[i];
}

// How many terms of each sum one task takes. Few, long sums are split between tasks.
std::int64_t SplitDepth(const Tiling& tiling) {
  const std::int64_t stretches = CeilDiv(tiling.outputs, tiling.tile_outputs);
  return RoundUp(std::max(CeilDiv(tiling.depth, CeilDiv(kTasksWanted, stretches)),
                          kProductsPerTask / std::min(tiling.tile_outputs, tiling.outputs)),
                 tiling.tile_depth);
}

// How many splits of a stretch one task takes, each of which is `products` of work. Several vectors
// have many partial sums to store, so they take as few tasks as keep the cores busy.
std::int64_t SplitsPerTask(std::int64_t splits, std::int64_t stretches, std::int64_t products,
                           int cores) {
  constexpr std::int64_t kMostProducts = 512 * kMiB;
  const std::int64_t tasks_per_stretch = CeilDiv(4L * cores, stretches);
  return std::min(CeilDiv(splits, tasks_per_stretch), CeilDiv(kMostProducts, products));
}

// Calls `finish(outputs, sums)` for each stretch of the `wanted` outputs. A tile gives its sums for
// each of the vectors in turn. The order of additions depends on the tiling alone.
template <typename T>
absl::Status SumTiles(CpuStream& stream, const Tiling& tiling, Range wanted, std::int64_t vectors,
                      absl::FunctionRef<void(Range outputs, Range depth, T*)> tile,
                      absl::FunctionRef<void(Range outputs, const T*)> finish) {
  const std::int64_t room = tiling.tile_bytes / sizeof(T) / vectors;
  const std::int64_t width = std::min(tiling.tile_outputs, room / 64 * 64);
  const std::int64_t stretches = CeilDiv(wanted.count, width);
  const auto stretch = [&](std::int64_t i) {
    return Range{wanted.first + (i * width), std::min(width, wanted.count - (i * width))};
  };
  const std::int64_t split_depth = SplitDepth(tiling);
  const std::int64_t splits = CeilDiv(tiling.depth, split_depth);
  const auto sum_splits = [&](Range outputs, Range some, T* out) {
    SumPairwise<T>(some, {1}, outputs.count * vectors, out, [&](Range split, T* sums) {
      const std::int64_t first = split.first * split_depth;
      SumPairwise<T>({first, std::min(split_depth, tiling.depth - first)}, {tiling.tile_depth},
                     outputs.count * vectors, sums,
                     [&](Range part, T* to) { tile(outputs, part, to); });
    });
  };
  const Tree of_tasks = {
      .unit = 1,
      .longest_leaf =
          vectors == 1 ? 1
                       : SplitsPerTask(splits, stretches, stretch(0).count * split_depth * vectors,
                                       stream.cores())};

  if (of_tasks.IsLeaf({0, splits})) {
    const std::int64_t per_task = CeilDiv(kProductsPerTask, width * tiling.depth);
    return stream.ForEach(CeilDiv(stretches, per_task), [&](std::int64_t task) {
      for (std::int64_t i = task * per_task; i < std::min(stretches, (task + 1) * per_task); ++i) {
        TileSums<T> sums(stretch(i).count * vectors);
        sum_splits(stretch(i), {0, splits}, sums.get());
        finish(stretch(i), sums.get());
      }
    });
  }

  std::vector<Range> parts;
  of_tasks.AppendLeaves({0, splits}, parts);
  const std::int64_t part_bytes = wanted.count * vectors * std::int64_t{sizeof(T)};
  TY_ASSIGN_OR_RETURN(const Block memory,
                      stream.device().Allocate(std::ssize(parts) * part_bytes, stream));
  const auto partials = [&](std::int64_t part, std::int64_t i) {
    return reinterpret_cast<T*>(memory.get() + (part * part_bytes)) + (i * width * vectors);
  };
  TY_RETURN_IF_ERROR(stream.ForEach(std::ssize(parts) * stretches, [&](std::int64_t task) {
    const std::int64_t i = task % stretches;
    sum_splits(stretch(i), parts[task / stretches], partials(task / stretches, i));
  }));
  for (std::int64_t i = 0; i < stretches; ++i) {
    const std::int64_t count = stretch(i).count * vectors;
    TileSums<T> sums(count);
    std::int64_t part = 0;
    SumPairwise<T>({0, splits}, of_tasks, count, sums.get(),
                   [&](Range /*splits*/, T* to) { std::copy_n(partials(part++, i), count, to); });
    finish(stretch(i), sums.get());
  }
  return stream.CancellationStatus();
}

// Room for a converted tile, kept for the thread's next one.
template <typename T>
T* TileScratch(std::int64_t count) {
  thread_local std::vector<T> scratch;
  if (std::ssize(scratch) < count) scratch.resize(count);
  return scratch.data();
}

const std::byte* ElementAt(const void* array, DType dtype, std::int64_t index) {
  return static_cast<const std::byte*>(array) + (index * ItemSize(dtype));
}

template <typename T>
absl::Status DotAs(CpuStream& stream, const DotArgs& args) {
  const bool direct = ReadsDirectly(args.accumulator, args.input_dtype);
  const ProductTiles tiles = TilesFor(direct ? args.input_dtype : args.accumulator);
  const auto dot = args.conjugates_x ? tiles.conjugated_dot : tiles.dot;
  return SumTiles<T>(
      stream,
      {.outputs = 1, .depth = args.count, .tile_outputs = 1, .tile_depth = kDepthAlongLines},
      {0, 1}, /*vectors=*/1,
      [&](Range /*outputs*/, Range depth, T* out) {
        const std::byte* x = ElementAt(args.x, args.input_dtype, depth.first);
        const std::byte* y = ElementAt(args.y, args.input_dtype, depth.first);
        if (direct) return dot(depth.count, x, y, out);
        const Converter convert(args.accumulator, args.input_dtype);
        T* scratch = TileScratch<T>(2 * depth.count);
        convert(scratch, x, depth.count);
        convert(scratch + depth.count, y, depth.count);
        dot(depth.count, scratch, scratch + depth.count, out);
      },
      [&](Range /*outputs*/, const T* sum) {
        *static_cast<T*>(args.out) =
            IsFiniteNumber(*sum)
                ? *sum
                : WideDot(stream, args.count, {args.input_dtype, args.x, 1, args.conjugates_x},
                          {args.input_dtype, args.y, 1}, *sum);
      });
}

template <typename T>
Tiling GemvTiling(const GemvArgs& args, bool direct) {
  constexpr std::int64_t kMostOutputs = kTileLineBytes / sizeof(T);
  constexpr std::int64_t kTileElements = 32 * kKiB;
  if (args.transpose) {
    std::int64_t lines = kTileElements / std::min(args.rows, kDepthAlongLines);
    // A larger tile gives longer streams, where it needs no scratch and leaves enough tasks.
    if (direct) lines = std::clamp(args.columns / kTasksWanted, lines, 16 * lines);
    return {.outputs = args.columns,
            .depth = args.rows,
            .tile_outputs = std::min(RoundUp(lines, 8), kMostOutputs),
            .tile_depth = kDepthAlongLines};
  }
  // The sums of a few outputs are spread over several lanes or registers, and so can be longer.
  const bool has_few_outputs = direct && !kIsComplex<T> && args.rows <= 3;
  return {.outputs = args.rows,
          .depth = args.columns,
          .tile_outputs = direct ? kTileLineBytes / ItemSize(args.matrix_dtype)
                                 : kTileElements / kDepthAcrossLines,
          .tile_depth = (has_few_outputs ? 4 : 1) * kDepthAcrossLines,
          .tile_bytes = kMostBytesAcrossLines};
}

// Stores the sums of some outputs of one product. Those that overflowed are taken again.
template <typename T>
void FinishOutputs(const Stream& stream, const GemvArgs& args, Range outputs, const T* sums) {
  const GemvEpilogue<T> epilogue(args.alpha, args.beta);
  const std::span vector(static_cast<const T*>(args.x), args.transpose ? args.rows : args.columns);
  T* y = static_cast<T*>(args.y) + outputs.first;
  int overflows = 0;
  for (std::int64_t i = 0; i < outputs.count; ++i) overflows |= IsFiniteNumber(sums[i]) ? 0 : 1;
  if (overflows == 0 && epilogue.alpha == Cast<T>(1) && epilogue.beta == T{}) {
    std::copy_n(sums, outputs.count, y);
    return;
  }
  if (overflows == 0 || !std::ranges::all_of(vector, IsFiniteNumber<T>)) {
    for (std::int64_t i = 0; i < outputs.count; ++i) epilogue.Store(sums[i], y + i);
    return;
  }
  for (std::int64_t i = 0; i < outputs.count; ++i) {
    const Factors line = {
        args.matrix_dtype,
        ElementAt(args.a, args.matrix_dtype, (outputs.first + i) * (args.transpose ? args.lda : 1)),
        args.transpose ? 1 : args.lda};
    epilogue.Store(IsFiniteNumber(sums[i]) ? sums[i]
                                           : WideDot(stream, std::ssize(vector), line,
                                                     {args.accumulator, args.x, 1}, sums[i]),
                   y + i);
  }
}

// Computes some outputs of products that have one vector each, and one matrix for all.
template <typename T>
absl::Status MultiplyVectors(CpuStream& stream, std::span<const GemvArgs* const> products,
                             Range wanted) {
  const GemvArgs& args = *products[0];
  const bool direct = ReadsDirectly(args.accumulator, args.matrix_dtype);
  const ProductTiles tiles = TilesFor(direct ? args.matrix_dtype : args.accumulator);
  const TileProduct one = args.transpose ? tiles.along_lines : tiles.across_lines;
  const TileProducts several =
      args.transpose ? tiles.several_along_lines : tiles.several_across_lines;
  const std::int64_t count = std::ssize(products);
  const auto multiply = [&](Range outputs, Range depth, const void* a, std::int64_t lda, T* out) {
    const void* x[GemvArgs::kMostVectors];
    for (std::int64_t v = 0; v < count; ++v)
      x[v] = static_cast<const T*>(products[v]->x) + depth.first;
    if (count == 1) return one(outputs.count, depth.count, a, lda, x[0], out);
    several(outputs.count, depth.count, a, lda, x, count, out);
  };
  return SumTiles<T>(
      stream, GemvTiling<T>(args, direct), wanted, count,
      [&](Range outputs, Range depth, T* out) {
        const Range lines = args.transpose ? outputs : depth;
        const Range within = args.transpose ? depth : outputs;
        const auto line = [&](std::int64_t i) {
          return ElementAt(args.a, args.matrix_dtype,
                           ((lines.first + i) * args.lda) + within.first);
        };
        if (direct) return multiply(outputs, depth, line(0), args.lda, out);
        const Converter convert(args.accumulator, args.matrix_dtype);
        T* scratch = TileScratch<T>(lines.count * within.count);
        // Lines that follow each other with no gap are converted as one.
        const std::int64_t together = args.lda == within.count ? lines.count : 1;
        for (std::int64_t i = 0; i < lines.count; i += together)
          convert(scratch + (i * within.count), line(i), together * within.count);
        multiply(outputs, depth, scratch, within.count, out);
      },
      [&](Range outputs, const T* sums) {
        for (std::int64_t v = 0; v < count; ++v)
          FinishOutputs(stream, *products[v], outputs, sums + (v * outputs.count));
      });
}

// Computes the whole of a product, with any number of vectors, and shares its pass with nobody.
template <typename T>
absl::Status MultiplyAlone(CpuStream& stream, const GemvArgs& args) {
  const auto [outputs, depth] =
      args.transpose ? std::pair(args.columns, args.rows) : std::pair(args.rows, args.columns);
  if (args.vectors == 1) return MultiplyVectors<T>(stream, std::array{&args}, {0, outputs});
  std::vector<GemvArgs> each(args.vectors, args);
  std::vector<const GemvArgs*> products(args.vectors);
  for (std::int64_t v = 0; v < args.vectors; ++v) {
    each[v].x = static_cast<const T*>(args.x) + (v * depth);
    each[v].y = static_cast<T*>(args.y) + (v * outputs);
    products[v] = &each[v];
  }
  return MultiplyVectors<T>(stream, products, {0, outputs});
}

template <typename T>
absl::Status StackedGemvAs(CpuStream& stream, const GemvArgs& first, const Walk<2>& stack) {
  const std::int64_t batch = stack.count();
  const std::int64_t results = first.vectors * (first.transpose ? first.columns : first.rows);
  const auto work = static_cast<double>(first.rows * first.columns * first.vectors);
  // A few large matrices go one after another, so that each can have all the cores.
  const bool are_large = work > 4e6 || (work > 2e5 && batch < 4L * stream.cores());
  return stream.TryEachRun({batch, 100 + (work / 8), 0, are_large ? batch : 1},
                           [&](std::int64_t begin, std::int64_t count, std::byte*) -> absl::Status {
                             GemvArgs args = first;
                             for (std::int64_t i = begin; i < begin + count; ++i) {
                               const Walk<2>::Offsets at = stack.Locate(i);
                               args.a = ElementAt(first.a, first.matrix_dtype, at.of[0]);
                               args.x = static_cast<const T*>(first.x) + at.of[1];
                               args.y = static_cast<T*>(first.y) + (i * results);
                               TY_RETURN_IF_ERROR(MultiplyAlone<T>(stream, args));
                             }
                             return absl::OkStatus();
                           });
}

template <typename T>
absl::Status GemvAs(CpuStream& stream, SharedPasses& passes, const GemvArgs& args) {
  const Tiling tiling = GemvTiling<T>(args, ReadsDirectly(args.accumulator, args.matrix_dtype));
  // A smaller matrix is read in less time than threads take to change places. A stretch may be run
  // twice, and so must not add to its results.
  const std::int64_t line_bytes = tiling.depth * ItemSize(args.matrix_dtype);
  const bool may_share = std::is_floating_point_v<T> && args.vectors == 1 &&
                         args.beta == Complex<double>{} &&
                         line_bytes * tiling.outputs >= Threshold(4 * kMiB, kKiB);
  if (!may_share) return MultiplyAlone<T>(stream, args);
  const std::int64_t length =
      RoundUp(CeilDiv(Threshold(32 * kMiB, kKiB), line_bytes), tiling.tile_outputs);
  return passes.Join(stream, args, CeilDiv(tiling.outputs, length),
                     [&](std::int64_t stretch, std::span<const GemvArgs* const> products) {
                       const std::int64_t first = stretch * length;
                       return MultiplyVectors<T>(stream, products,
                                                 {first, std::min(length, tiling.outputs - first)});
                     });
}

}  // namespace

absl::Status CpuStream::Dot(const DotArgs& args) {
  return VisitAccumulator(args.accumulator, [&]<typename T>(T) { return DotAs<T>(*this, args); });
}

absl::Status CpuStream::Gemv(const GemvArgs& args) {
  return VisitAccumulator(args.accumulator,
                          [&]<typename T>(T) { return GemvAs<T>(*this, shared_.passes, args); });
}

absl::Status CpuStream::StackedGemv(const GemvArgs& first, const Walk<2>& stack) {
  return VisitAccumulator(first.accumulator,
                          [&]<typename T>(T) { return StackedGemvAs<T>(*this, first, stack); });
}

}  // namespace tensoryard::cpu
