#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "engine/cpu/cpu_stream.h"

namespace tensoryard::cpu {

// Dense values of an OrderedDType, and a pivot to compare them with. None is NaN.
struct Pivoting {
  DType dtype;
  std::int64_t count;
  void* values;
  const void* pivot;
  bool takes_equals;  // Whether values that equal the pivot go with the lesser ones.
};

// Moves the values that are less than the pivot to the front, on all cores, and gives their number.
absl::StatusOr<std::int64_t> MoveLesserFirst(CpuStream& stream, const Pivoting& job);

}  // namespace tensoryard::cpu
