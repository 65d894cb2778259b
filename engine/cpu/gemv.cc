// dot and gemv. Both are bound by memory, where our own tiles keep pace with BLAS, and they add
// what BLAS lacks: 16-bit input, pairwise sums, and the same bits on any number of threads.

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <span>
#include <vector>

#include "engine/backend/device.h"
#include "engine/backend/gemv_epilogue.h"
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
};

struct Range {
  std::int64_t first;
  std::int64_t count;
};

// Adds up, as a balanced tree, what `leaf(range, out)` gives for stretches of at most `leaf_depth`.
template <typename T>
void SumPairwise(Range depth, std::int64_t leaf_depth, std::int64_t outputs, T* out,
                 absl::FunctionRef<void(Range, T*)> leaf) {
  if (depth.count <= leaf_depth) return leaf(depth, out);
  const std::int64_t half = RoundUp(depth.count / 2, leaf_depth);
  T second[kTileOutputBytes / sizeof(T)];
  SumPairwise({depth.first, half}, leaf_depth, outputs, out, leaf);
  SumPairwise({depth.first + half, depth.count - half}, leaf_depth, outputs, second, leaf);
  for (std::int64_t i = 0; i < outputs; ++i) out[i] = out[i] + second[i];
}

// Calls `finish(outputs, sums)` for each stretch of outputs. The order of additions depends on the
// tiling alone.
template <typename T>
absl::Status SumTiles(CpuStream& stream, const Tiling& tiling,
                      absl::FunctionRef<void(Range outputs, Range depth, T*)> tile,
                      absl::FunctionRef<void(Range outputs, const T*)> finish) {
  const std::int64_t stretches = CeilDiv(tiling.outputs, tiling.tile_outputs);
  const auto stretch = [&](std::int64_t i) {
    const std::int64_t first = i * tiling.tile_outputs;
    return Range{first, std::min(tiling.tile_outputs, tiling.outputs - first)};
  };
  const auto sum = [&](Range outputs, Range depth, T* out) {
    SumPairwise<T>(depth, tiling.tile_depth, outputs.count, out,
                   [&](Range part, T* to) { tile(outputs, part, to); });
  };

  // Few, long sums are split between tasks as well.
  const std::int64_t split_depth =
      RoundUp(std::max(CeilDiv(tiling.depth, CeilDiv(kTasksWanted, stretches)),
                       kProductsPerTask / stretch(0).count),
              tiling.tile_depth);
  const std::int64_t splits = CeilDiv(tiling.depth, split_depth);
  if (splits == 1) {
    const std::int64_t per_task = CeilDiv(kProductsPerTask, tiling.tile_outputs * tiling.depth);
    return stream.ForEach(CeilDiv(stretches, per_task), [&](std::int64_t task) {
      T sums[kTileOutputBytes / sizeof(T)];
      for (std::int64_t i = task * per_task; i < std::min(stretches, (task + 1) * per_task); ++i) {
        sum(stretch(i), {0, tiling.depth}, sums);
        finish(stretch(i), sums);
      }
    });
  }

  TY_ASSIGN_OR_RETURN(
      const Block room,
      stream.device().Allocate(splits * tiling.outputs * std::int64_t{sizeof(T)}, stream));
  T* partials = reinterpret_cast<T*>(room.get());
  TY_RETURN_IF_ERROR(stream.ForEach(splits * stretches, [&](std::int64_t task) {
    const Range outputs = stretch(task % stretches);
    const std::int64_t first = task / stretches * split_depth;
    sum(outputs, {first, std::min(split_depth, tiling.depth - first)},
        &partials[(task / stretches * tiling.outputs) + outputs.first]);
  }));
  for (std::int64_t i = 0; i < stretches; ++i) {
    const Range outputs = stretch(i);
    T sums[kTileOutputBytes / sizeof(T)];
    SumPairwise<T>({0, splits}, 1, outputs.count, sums, [&](Range split, T* to) {
      std::copy_n(&partials[(split.first * tiling.outputs) + outputs.first], outputs.count, to);
    });
    finish(outputs, sums);
  }
  return absl::OkStatus();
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
  const auto dot = TilesFor(direct ? args.input_dtype : args.accumulator).dot;
  return SumTiles<T>(
      stream,
      {.outputs = 1, .depth = args.count, .tile_outputs = 1, .tile_depth = kDepthAlongLines},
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
            IsFiniteNumber(*sum) ? *sum
                                 : WideDot(stream, args.count, {args.input_dtype, args.x, 1},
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
  return {.outputs = args.rows,
          .depth = args.columns,
          .tile_outputs = direct ? kTileLineBytes / ItemSize(args.matrix_dtype)
                                 : kTileElements / kDepthAcrossLines,
          .tile_depth = kDepthAcrossLines};
}

template <typename T>
absl::Status GemvAs(CpuStream& stream, const GemvArgs& args) {
  const bool direct = ReadsDirectly(args.accumulator, args.matrix_dtype);
  const ProductTiles tiles = TilesFor(direct ? args.matrix_dtype : args.accumulator);
  const TileProduct product = args.transpose ? tiles.along_lines : tiles.across_lines;
  const GemvEpilogue<T> epilogue(args.alpha, args.beta);
  const std::span vector(static_cast<const T*>(args.x), args.transpose ? args.rows : args.columns);
  std::once_flag looked;
  bool vector_is_finite = false;
  const auto try_again = [&](std::int64_t output, T sum) {
    std::call_once(looked,
                   [&] { vector_is_finite = std::ranges::all_of(vector, IsFiniteNumber<T>); });
    const Factors line = {
        args.matrix_dtype,
        ElementAt(args.a, args.matrix_dtype, output * (args.transpose ? args.lda : 1)),
        args.transpose ? 1 : args.lda};
    return vector_is_finite
               ? WideDot(stream, std::ssize(vector), line, {args.accumulator, args.x, 1}, sum)
               : sum;
  };
  return SumTiles<T>(
      stream, GemvTiling<T>(args, direct),
      [&](Range outputs, Range depth, T* out) {
        const Range lines = args.transpose ? outputs : depth;
        const Range within = args.transpose ? depth : outputs;
        const auto line = [&](std::int64_t i) {
          return ElementAt(args.a, args.matrix_dtype,
                           ((lines.first + i) * args.lda) + within.first);
        };
        const T* x = static_cast<const T*>(args.x) + depth.first;
        if (direct) return product(outputs.count, depth.count, line(0), args.lda, x, out);
        const Converter convert(args.accumulator, args.matrix_dtype);
        T* scratch = TileScratch<T>(lines.count * within.count);
        for (std::int64_t i = 0; i < lines.count; ++i) {
          convert(scratch + (i * within.count), line(i), within.count);
        }
        product(outputs.count, depth.count, scratch, within.count, x, out);
      },
      [&](Range outputs, const T* sums) {
        T* y = static_cast<T*>(args.y) + outputs.first;
        int overflows = 0;
        for (std::int64_t i = 0; i < outputs.count; ++i)
          overflows |= IsFiniteNumber(sums[i]) ? 0 : 1;
        if (overflows == 0) {
          for (std::int64_t i = 0; i < outputs.count; ++i) epilogue.Store(sums[i], y + i);
          return;
        }
        for (std::int64_t i = 0; i < outputs.count; ++i)
          epilogue.Store(IsFiniteNumber(sums[i]) ? sums[i] : try_again(outputs.first + i, sums[i]),
                         y + i);
      });
}

}  // namespace

absl::Status CpuStream::Dot(const DotArgs& args) {
  return VisitAccumulator(args.accumulator, [&]<typename T>(T) { return DotAs<T>(*this, args); });
}

absl::Status CpuStream::Gemv(const GemvArgs& args) {
  return VisitAccumulator(args.accumulator, [&]<typename T>(T) { return GemvAs<T>(*this, args); });
}

}  // namespace tensoryard::cpu
