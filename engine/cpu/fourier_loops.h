#pragma once

// The vector loops of Fourier transforms. Each lane of a vector transforms a line of its own.

#include <cstddef>

#include "engine/cpu/fourier_plan.h"

namespace tensoryard::cpu {

// Strides count complex numbers.
template <typename Number>
struct StridedLines {
  StridedLines From(std::int64_t line) const {
    return {data + (line * line_stride), point_stride, line_stride};
  }

  Number* data;
  std::int64_t point_stride;
  std::int64_t line_stride;
};

// `to` may be `from` itself.
template <typename T>
struct LaneJob {
  // What transform_lanes needs for lines of this length.
  static std::int64_t ScratchBytes(std::int64_t length) { return (length + kMostLanes) * 128; }

  const LanePlan<T>* plan;
  StridedLines<const Complex<T>> from;
  StridedLines<Complex<T>> to;
  bool inverse;
  T scale;  // It multiplies the input, so that no sum is larger than the results are.
  // If the lines are the columns of a split line, their results are twisted.
  const SplitPlan<T>* twist = nullptr;
};

template <typename T>
struct HalvingJob {
  const HalvingPlan<T>* plan;
  bool conjugates_input;
  bool conjugates_turns;
  T scale;
};

template <typename T>
struct FourierLoops {
  static FourierLoops Get();

  // `first` is a multiple of kMostLanes.
  void (*transform_lanes)(const LaneJob<T>& job, std::int64_t first, std::int64_t count,
                          std::byte* scratch);
  // Changes points k and half - k together, for `count` values of k from `first` + 1 on. `first` is
  // a multiple of the plan's stretch, and `count` no more than one stretch. `to` may be `from`.
  void (*mix_halves)(const HalvingJob<T>& job, std::int64_t first, std::int64_t count,
                     const Complex<T>* from, Complex<T>* to);
};

}  // namespace tensoryard::cpu
