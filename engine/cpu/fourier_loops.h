#pragma once

// The vector loops of Fourier transforms. Each lane of a vector transforms a line of its own.

#include <cstddef>

#include "engine/backend/array_args.h"
#include "engine/cpu/fourier_plan.h"

namespace tensoryard::cpu {

// Equally spaced lines of equally spaced points. The strides count complex numbers.
template <typename Number>
struct StridedLines {
  StridedLines From(std::int64_t line) const {
    return {data + (line * line_stride), point_stride, line_stride};
  }

  Number* data;
  std::int64_t point_stride;
  std::int64_t line_stride;
};

// The arguments of transform_lanes. `to` may be `from` itself.
template <typename T>
struct LaneJob {
  // The scratch memory that transform_lanes needs for lines of this length.
  static std::int64_t ScratchBytes(std::int64_t length) { return (length + kMostLanes) * 128; }

  const LanePlan<T>* plan;
  StridedLines<const Complex<T>> from;
  StridedLines<Complex<T>> to;
  bool inverse;
  // The scale is applied to the input, so that no partial sum is larger than the results are.
  T scale;
  // Set if the lines are the columns of a SplitPlan. Their results are then multiplied by its
  // twiddle factors.
  const SplitPlan<T>* twist = nullptr;
};

// The arguments of mix_halves. See HalvingPlan.
template <typename T>
struct HalvingJob {
  const HalvingPlan<T>* plan;
  bool conjugates_input;
  bool conjugates_turns;
  T scale;
};

// The arguments of transform_real_lanes, which needs a LaneJob's scratch memory for `plan`.
template <typename T>
struct RealLaneJob {
  const FourierArgs* args;
  // For an even length, `plan` has half of it. For an odd one, `halving` has no plan.
  const LanePlan<T>* plan;
  HalvingJob<T> halving;
};

template <typename T>
struct FourierLoops {
  static FourierLoops Get();

  // Transforms `count` lines from line `first` on, which is a multiple of kMostLanes.
  void (*transform_lanes)(const LaneJob<T>& job, std::int64_t first, std::int64_t count,
                          std::byte* scratch);
  // The same between real signals and their half spectra, which stay in lanes throughout.
  void (*transform_real_lanes)(const RealLaneJob<T>& job, std::int64_t first, std::int64_t count,
                               std::byte* scratch);
  // Combines points k and half - k, for `count` values of k from `first` + 1 on. `first` is a
  // multiple of HalvingPlan::kStretch, and `count` is at most kStretch. `to` may be `from`.
  void (*mix_halves)(const HalvingJob<T>& job, std::int64_t first, std::int64_t count,
                     const Complex<T>* from, Complex<T>* to);
};

}  // namespace tensoryard::cpu
