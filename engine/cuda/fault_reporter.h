#pragma once

// How a kernel tells the host of a bad index.

#include <cstdint>

#include "engine/core/portability.h"
#include "engine/cuda/atomics.h"

namespace tensoryard::cuda {

// A bad index or row pointer, with the figures for its error message.
struct IndexFault {
  enum class Kind : std::uint8_t { kNone, kOffAxis, kSparse, kSparseInRow, kRowPointers };

  Kind kind;
  std::int64_t index;
  std::int64_t extent;
  std::int64_t row;
  std::int64_t end;  // The end of the row's entries, which begin at `index`.
};

// One check, which several kernels may share. The first thread to raise `claim` to the check's
// number writes the fault, so the host's memory is touched once however many indices are bad.
struct FaultReporter {
  TY_HOST_DEVICE bool has_reported() const {
    return *static_cast<volatile Counter*>(claim) >= number;
  }

  TY_HOST_DEVICE void Report(const IndexFault& found) const {
    if (has_reported() || AtomicMax(claim, number) >= number) return;
    *fault = found;
  }

  Counter number;
  Counter* claim;     // In device memory.
  Counter* earliest;  // In device memory: the complement of a kernel's earliest bad step, or zero.
  IndexFault* fault;  // In pinned host memory.
};

}  // namespace tensoryard::cuda
