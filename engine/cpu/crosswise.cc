#include "engine/cpu/crosswise.h"

#include <algorithm>
#include <functional>
#include <span>

#include "engine/core/status.h"
#include "engine/cpu/prefetch.h"
#include "engine/cpu/transposed_band.h"

namespace tensoryard::cpu {
namespace {

// A tile's transposed inputs take at most this much together, and so stay in L2.
constexpr std::int64_t kTransposedBytes = 256 * kKiB;

bool InputLiesCrosswise(const ExpressionArgs& args, int input, int row_axis) {
  return LiesCrosswise(args.walk, input, ItemSize(args.inputs[input].dtype), row_axis);
}

// Whether a rectangle of the walk is also one of the output.
bool OutputHasSameAxes(const ElementwiseArgs& args) {
  return args.out_walk.rank <= 1 ||
         std::ranges::equal(std::span(args.walk.axes, args.walk.rank),
                            std::span(args.out_walk.axes, args.out_walk.rank), std::equal_to(),
                            &Walk<kMaxInputs>::Axis::extent, &Walk<1>::Axis::extent);
}

class Tiles {
 public:
  Tiles(const ElementwiseArgs& args, int row_axis)
      : args_(args), row_axis_(row_axis), down_(args.walk.axes[row_axis]) {
    for (int axis = row_axis + 1; axis < args.walk.rank; ++axis)
      steps_in_row_ *= args.walk.axes[axis].extent;
    std::int64_t crosswise_width = 0;
    for (int i = 0; i < args.input_count; ++i) {
      if (InputLiesCrosswise(args, i, row_axis)) crosswise_width += ItemSize(args.inputs[i].dtype);
    }
    for (const Instruction& each : std::span(args.instructions, args.instruction_count))
      nanoseconds_per_element_ += NanosecondsFor(each.function, each.dtype);
    // A costly expression takes smaller tiles, so that there are enough for all the cores.
    const std::int64_t elements =
        std::min(Threshold(kTransposedBytes, 512) / crosswise_width,
                 std::max(256 * kKiB / nanoseconds_per_element_, 4 * kKiB));
    // Long rows are the quickest to evaluate, but each column must fill a cache line.
    const std::int64_t fewest_rows =
        Threshold(std::max<std::int64_t>(kCacheLineBytes / crosswise_width, 16), 4);
    rows_ = std::min(down_.extent, std::max(fewest_rows, elements / across_.extent / 16 * 16));
    columns_ = std::min(across_.extent, elements / rows_);
  }

  std::int64_t count() const {
    return args_.walk.count() / down_.extent / across_.extent * tiles_down() * tiles_across();
  }
  double nanoseconds_for_each() const {
    return static_cast<double>(rows_ * columns_ * nanoseconds_per_element_);
  }

  absl::Status Evaluate(CpuStream& stream, std::int64_t number) const {
    const std::int64_t column = number % tiles_across() * columns_;
    const std::int64_t row = number / tiles_across() % tiles_down() * rows_;
    const std::int64_t first =
        PlaneStart(number / tiles_across() / tiles_down()) + (row * steps_in_row_) + column;
    const Walk<kMaxInputs>::Offsets at = args_.walk.Locate(first);
    Walk<kMaxInputs>::Axis down = down_;
    Walk<kMaxInputs>::Axis across = across_;
    down.extent = std::min(rows_, down_.extent - row);
    across.extent = std::min(columns_, across_.extent - column);

    ElementwiseArgs tile = args_;
    alignas(64) std::byte room[kTransposedBytes + (kMaxInputs * kCacheLineBytes)];
    std::byte* scratch = room;
    for (int i = 0; i < args_.input_count; ++i) {
      const std::int64_t width = ItemSize(args_.inputs[i].dtype);
      const void*& data = tile.inputs[i].data;
      data = static_cast<const std::byte*>(data) + (at.of[i] * width);
      if (!InputLiesCrosswise(args_, i, row_axis_)) continue;
      CopyArgs transposing = {.width = width, .to = scratch, .from = data};
      transposing.walk.Append({down.extent, {across.extent, 1}});
      transposing.walk.Append({across.extent, {1, across.stride[i]}});
      TY_RETURN_IF_ERROR(stream.Copy(transposing));
      data = scratch;
      down.stride[i] = across.extent;
      across.stride[i] = 1;
      scratch += RoundUp(rows_ * columns_ * width, kCacheLineBytes);
    }
    tile.walk.rank = tile.out_walk.rank = 0;
    tile.walk.Append(down);
    tile.walk.Append(across);
    tile.out =
        static_cast<std::byte*>(args_.out) + (OutOffset(first) * ItemSize(args_.result_dtype()));
    tile.out_walk.Append({down.extent, {OutOffset(steps_in_row_)}});
    tile.out_walk.Append({across.extent, {OutOffset(1)}});
    return stream.Elementwise(tile);
  }

 private:
  std::int64_t tiles_down() const { return CeilDiv(down_.extent, rows_); }
  std::int64_t tiles_across() const { return CeilDiv(across_.extent, columns_); }

  // The step of the walk at which a plane starts.
  std::int64_t PlaneStart(std::int64_t plane) const {
    const std::int64_t planes_between_rows = steps_in_row_ / across_.extent;
    return (plane / planes_between_rows * down_.extent * steps_in_row_) +
           (plane % planes_between_rows * across_.extent);
  }

  std::int64_t OutOffset(std::int64_t step) const {
    return args_.out_walk.rank == 0 ? step : args_.out_walk.Locate(step).of[0];
  }

  const ElementwiseArgs& args_;
  const int row_axis_;
  const Walk<kMaxInputs>::Axis& down_;
  const Walk<kMaxInputs>::Axis& across_ = args_.walk.inner();
  // The steps of the walk from one row of a plane to the next.
  std::int64_t steps_in_row_ = 1;
  std::int64_t nanoseconds_per_element_ = 1;
  std::int64_t rows_;
  std::int64_t columns_;
};

}  // namespace

std::optional<int> CrosswiseAxis(const ElementwiseArgs& args) {
  for (int axis = args.walk.rank - 1; axis-- > 0;) {
    for (int i = 0; i < args.input_count; ++i) {
      if (InputLiesCrosswise(args, i, axis) && OutputHasSameAxes(args)) return axis;
    }
  }
  return std::nullopt;
}

absl::Status EvaluateByTiles(CpuStream& stream, const ElementwiseArgs& args, int row_axis) {
  const Tiles tiles(args, row_axis);
  return stream.TryEachRun({tiles.count(), tiles.nanoseconds_for_each()},
                           [&](std::int64_t first, std::int64_t count, std::byte*) {
                             for (std::int64_t i = first; i < first + count; ++i)
                               TY_RETURN_IF_ERROR(tiles.Evaluate(stream, i));
                             return absl::OkStatus();
                           });
}

}  // namespace tensoryard::cpu
