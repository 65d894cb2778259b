#pragma once

// Sharing a stack of matrices out among the cores.

#include <atomic>

#include "engine/core/status.h"
#include "engine/cpu/cpu_stream.h"

namespace tensoryard::cpu {

struct StackWork {
  std::int64_t batch;
  double multiply_adds;  // For each matrix.
  std::int64_t scratch_bytes = 0;
};

// Calls `task(index, scratch)` for each matrix, and gives whether all returned true. A few large
// matrices go one after another, so that each can have all the cores.
inline absl::StatusOr<bool> ForEachMatrix(
    CpuStream& stream, const StackWork& work,
    absl::FunctionRef<absl::StatusOr<bool>(std::int64_t, std::byte*)> task) {
  const bool are_large =
      work.multiply_adds > 1e9 || (work.multiply_adds > 2e7 && work.batch < 4L * stream.cores());
  std::atomic<bool> all = true;
  TY_RETURN_IF_ERROR(stream.TryEachRun(
      {work.batch, 500 + (work.multiply_adds / 8), work.scratch_bytes, are_large ? work.batch : 1},
      [&](std::int64_t first, std::int64_t count, std::byte* scratch) -> absl::Status {
        for (std::int64_t i = first; i < first + count && all && !stream.cancelled(); ++i) {
          TY_ASSIGN_OR_RETURN(const bool succeeded, task(i, scratch));
          if (!succeeded) all = false;
        }
        return absl::OkStatus();
      }));
  return all.load();
}

// The same for a kernel of tiny_matrices.h, which takes a run of matrices in each call.
inline absl::StatusOr<bool> ForEachRunOfMatrices(
    CpuStream& stream, const StackWork& work,
    absl::FunctionRef<bool(std::int64_t, std::int64_t)> task) {
  std::atomic<bool> all = true;
  TY_RETURN_IF_ERROR(stream.TryEachRun({work.batch, 5 + (work.multiply_adds / 8), 0, 16},
                                       [&](std::int64_t first, std::int64_t count, std::byte*) {
                                         if (all && !task(first, count)) all = false;
                                         return absl::OkStatus();
                                       }));
  return all.load();
}

inline double Cubed(std::int64_t n) { return static_cast<double>(n * n) * static_cast<double>(n); }

}  // namespace tensoryard::cpu
