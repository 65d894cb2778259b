#pragma once

// What sorting values and sorting their indices have in common.

#include <cstdint>
#include <span>

#include "engine/backend/thresholds.h"
#include "engine/cpu/cpu_stream.h"

namespace tensoryard::cpu {

using Words = std::span<std::uint64_t>;

// Sorts in ascending order, on all the cores that are free.
absl::Status SortWords(CpuStream& stream, Words words);

// As ForEachRange, at no cost for a short line.
template <typename Task>
absl::Status AlongLine(CpuStream& stream, std::int64_t length, Task task) {
  if (length > Threshold(64 * kKiB, 64)) return stream.ForEachRange(length, 4, task);
  task(0, length);
  return absl::OkStatus();
}

// Calls `task(line, scratch)`. A few long lines go one after another, and each has all the cores.
inline absl::Status ForEachLine(CpuStream& stream, const SortArgs& args, double nanoseconds,
                                std::int64_t scratch_bytes,
                                absl::FunctionRef<absl::Status(std::int64_t, std::byte*)> task) {
  const bool are_long = args.length > 128 * kKiB && args.lines < 4L * stream.cores();
  const CpuStream::Items lines = {args.lines, nanoseconds * static_cast<double>(args.length + 4),
                                  scratch_bytes, are_long && nanoseconds > 1 ? args.lines : 1};
  return stream.TryEachRun(lines, [&](std::int64_t first, std::int64_t count, std::byte* scratch) {
    absl::Status status;
    for (std::int64_t i = first; i < first + count && status.ok(); ++i) status = task(i, scratch);
    return status;
  });
}

}  // namespace tensoryard::cpu
