#include "engine/store/disk_rows.h"

#include <algorithm>
#include <iterator>
#include <tuple>

#include "engine/core/status.h"

namespace tensoryard {

std::int64_t AddressAt(const DiskRows& rows, std::int64_t position) {
  if (position < rows.size()) return rows.From(position).address;
  return position == 0 ? 0 : rows.From(position - 1).address + 1;
}

absl::Status ReadFromDisk(const DiskRows& rows, std::int64_t offset, std::span<std::byte> to,
                          Stream& host) {
  constexpr std::int64_t kTaskBytes = 8 * ChunkFile::kBlockBytes;
  const std::int64_t end = offset + std::ssize(to);
  struct Task {
    ChunkFile* file;
    std::int64_t offset;
    std::span<std::byte> to;
    absl::Status status;
  };
  std::vector<Task> tasks;
  rows.ForEach({offset, end}, [&](std::int64_t position, const Extent& extent) {
    // Tasks meet between blocks, so that none is read twice.
    for (std::int64_t done = 0; done < extent.bytes; done += std::ssize(tasks.back().to)) {
      const std::int64_t start = extent.offset + done;
      const std::int64_t bytes = std::min(extent.bytes - done, kTaskBytes - (start % kTaskBytes));
      tasks.push_back({extent.file.get(), start, to.subspan(position - offset + done, bytes)});
    }
  });
  // A long read is usually one part of a pass, and the disk can fetch a later part meanwhile.
  const std::int64_t ahead =
      std::ssize(to) > 2 * kTaskBytes ? std::min(std::ssize(to), 16 * kMiB) : 0;
  const auto run = [&](std::int64_t number) {
    Task& task = tasks[number];
    task.status = task.file->Read(task.offset, task.to, host);
    if (number > 0) return;
    rows.ForEach({end + (2 * ahead), end + (3 * ahead)},
                 [](std::int64_t /*position*/, const Extent& extent) {
                   extent.file->ReadAhead({extent.offset, extent.offset + extent.bytes});
                 });
  };
  if (std::ssize(to) > kTaskBytes) {
    TY_RETURN_IF_ERROR(host.ForEach(std::ssize(tasks), run));
  } else {
    for (std::int64_t number = 0; number < std::ssize(tasks); ++number) run(number);
  }
  for (const Task& task : tasks) TY_RETURN_IF_ERROR(task.status);
  return absl::OkStatus();
}

ExtentChanges ExtentChanges::Between(const DiskRows& before, const DiskRows& after) {
  const std::vector<Extent> old_ones = before.PiecesApartFrom(after);
  const std::vector<Extent> new_ones = after.PiecesApartFrom(before);
  const auto key = [](const Extent& extent) {
    return std::tuple(extent.address, extent.file->id(), extent.offset, extent.bytes);
  };
  ExtentChanges changes;
  std::ranges::set_difference(old_ones, new_ones, std::back_inserter(changes.removed), {}, key,
                              key);
  std::ranges::set_difference(new_ones, old_ones, std::back_inserter(changes.added), {}, key, key);
  return changes;
}

}  // namespace tensoryard
