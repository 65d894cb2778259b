#pragma once

// The errors for bad indices, which are the same on every device.

#include <cstdint>

#include "engine/core/status.h"

namespace tensoryard {

inline absl::Status IndexOffAxis(std::int64_t index, std::int64_t extent) {
  return absl::OutOfRangeError(
      absl::StrFormat("index %d is out of range for an axis of length %d", index, extent));
}

// A sparse index may not count from the end.
inline absl::Status BadSparseIndex(std::int64_t index, std::int64_t extent) {
  return absl::OutOfRangeError(
      absl::StrFormat("index %d is not within 0 to %d", index, extent - 1));
}

inline absl::Status InRow(std::int64_t row, const absl::Status& error) {
  return WithContext(absl::StrFormat("row %d", row), error);
}

inline absl::Status BadRowPointers(std::int64_t row, std::int64_t start, std::int64_t end,
                                   std::int64_t entries) {
  return InvalidArgument("pointers %d and %d are %d and %d, but may neither fall nor leave 0 to %d",
                         row, row + 1, start, end, entries);
}

}  // namespace tensoryard
