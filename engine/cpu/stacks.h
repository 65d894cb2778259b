#pragma once

// Sharing a stack of matrices out among the cores.

#include <atomic>
#include <limits>

#include "engine/core/status.h"
#include "engine/cpu/cpu_stream.h"

namespace tensoryard::cpu {

// The size of the work on a stack, from which its sharing among the cores is decided.
struct StackWork {
  std::int64_t batch;
  double multiply_adds;  // The multiply-adds for each matrix.
  std::int64_t scratch_bytes = 0;
};

// Keeps the lowest index among the failed matrices that several threads report.
class EarliestFailure {
 public:
  void Note(std::int64_t matrix) {
    std::int64_t seen = least_.load();
    while (matrix < seen && !least_.compare_exchange_weak(seen, matrix)) continue;
  }
  bool is_before(std::int64_t matrix) const { return least_.load() < matrix; }
  FirstFailure get() const { return is_before(kNone) ? FirstFailure(least_.load()) : std::nullopt; }

 private:
  static constexpr std::int64_t kNone = std::numeric_limits<std::int64_t>::max();

  std::atomic<std::int64_t> least_ = kNone;
};

// Calls `task(index, scratch)` for each matrix, up to the first for which it returns false. A few
// large matrices go one after another, so that each can have all the cores.
inline absl::StatusOr<FirstFailure> ForEachMatrix(
    CpuStream& stream, const StackWork& work,
    absl::FunctionRef<absl::StatusOr<bool>(std::int64_t, std::byte*)> task) {
  const bool are_large =
      work.multiply_adds > 1e9 || (work.multiply_adds > 2e7 && work.batch < 4L * stream.cores());
  EarliestFailure failure;
  TY_RETURN_IF_ERROR(stream.TryEachRun(
      {work.batch, 500 + (work.multiply_adds / 8), work.scratch_bytes, are_large ? work.batch : 1},
      [&](std::int64_t first, std::int64_t count, std::byte* scratch) -> absl::Status {
        for (std::int64_t i = first;
             i < first + count && !failure.is_before(i) && !stream.cancelled(); ++i) {
          TY_ASSIGN_OR_RETURN(const bool succeeded, task(i, scratch));
          if (!succeeded) failure.Note(i);
        }
        return absl::OkStatus();
      }));
  return failure.get();
}

// Like ForEachMatrix, for a kernel of tiny_matrices.h, which takes a run of matrices in each call.
inline absl::StatusOr<FirstFailure> ForEachRunOfMatrices(
    CpuStream& stream, const StackWork& work,
    absl::FunctionRef<FirstFailure(std::int64_t, std::int64_t)> task) {
  EarliestFailure failure;
  const auto run = [&](std::int64_t first, std::int64_t count, std::byte*) {
    if (failure.is_before(first)) return absl::OkStatus();
    if (const FirstFailure own = task(first, count)) failure.Note(*own);
    return absl::OkStatus();
  };
  TY_RETURN_IF_ERROR(stream.TryEachRun({work.batch, 5 + (work.multiply_adds / 8), 0, 16}, run));
  return failure.get();
}

inline double Cubed(std::int64_t n) { return static_cast<double>(n * n) * static_cast<double>(n); }

}  // namespace tensoryard::cpu
