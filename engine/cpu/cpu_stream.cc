#include "engine/cpu/cpu_stream.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "engine/backend/core_turn.h"
#include "engine/backend/device.h"
#include "engine/core/mutex.h"
#include "engine/core/status.h"
#include "engine/cpu/blas_threads.h"
#include "engine/cpu/row_copy.h"
#include "engine/cpu/task_dealer.h"

namespace tensoryard::cpu {

absl::Status CpuStream::ShareOut(std::int64_t count,
                                 absl::FunctionRef<void(std::int64_t, int)> task) {
  // A helper has no turn of its own to limit the tasks that its task would share out.
  thread_local bool is_within_task = false;
  const bool wants_help = !is_within_task;
  const CoreTurn* const turn = CoreTurn::Current();
  TaskDealer dealer(count, team_.size());
  // The members are counted again whenever the scheduler allows more or fewer of them.
  for (std::int64_t left = count; left > 0 && !cancelled(); left = dealer.left()) {
    const bool has_several = wants_help && left > 1;
    const Team::Token first(team_, has_several, Team::Help::kLoose);
    const Team::Token second(shared_.second_team,
                             has_several && first.size() == 1 && turn != nullptr,
                             Team::Help::kLoose);
    const Team::Token& token = first.size() > 1 ? first : second;
    const auto members = static_cast<int>(std::min<std::int64_t>(left, token.size()));
    const auto stays = [&] {
      return members > 1 && !cancelled() &&
             (turn == nullptr || (!turn->must_give_way &&
                                  std::min(turn->most_helpers + 1, team_.size()) == token.size()));
    };
    token.RunWithHelp(members, [&](int member) {
      const bool was_within_task = std::exchange(is_within_task, members > 1 || is_within_task);
      TaskDealer::Hand hand(dealer, member, members);
      for (auto i = hand.Take(); i; i = stays() ? hand.Take() : std::nullopt) task(*i, member);
      is_within_task = was_within_task;
    });
  }
  return CancellationStatus();
}

absl::Status CpuStream::ForEach(std::int64_t count, absl::FunctionRef<void(std::int64_t)> task) {
  if (count <= 1) return Stream::ForEach(count, task);
  return ShareOut(count, [&](std::int64_t i, int /*member*/) { task(i); });
}

void CpuStream::WithAllCores(absl::FunctionRef<void()> work) {
  const Team::Token token(team_);
  const BlasThreads threads(token);
  work();
}

absl::Status CpuStream::ForEachRange(std::int64_t count, std::int64_t item_bytes,
                                     absl::FunctionRef<void(std::int64_t, std::int64_t)> task) {
  // A small array is not worth waking a helper. Any other has enough ranges to keep the cores
  // equally busy.
  const bool is_small = count <= 512 * kKiB / item_bytes;
  const std::int64_t range_bytes = Threshold(
      is_small ? 512 * kKiB : std::clamp(count / 64 * item_bytes, 64 * kKiB, 4 * kMiB), 256);
  const std::int64_t length = RoundUp(CeilDiv(range_bytes, item_bytes), BlockLength());
  return ForEach(CeilDiv(count, length),
                 [&](std::int64_t i) { task(i * length, std::min(length, count - (i * length))); });
}

absl::Status CpuStream::ForEachWithScratch(std::int64_t count, std::int64_t bytes,
                                           absl::FunctionRef<void(std::int64_t, std::byte*)> task) {
  const std::int64_t lanes = std::min<std::int64_t>(count, team_.size());
  bytes = RoundUp(bytes, kBlockAlignment);
  TY_ASSIGN_OR_RETURN(const Block scratch, device().Allocate(lanes * bytes, *this));
  return ShareOut(count,
                  [&](std::int64_t i, int member) { task(i, scratch.get() + (member * bytes)); });
}

absl::Status CpuStream::TryEach(std::int64_t count, std::int64_t bytes,
                                absl::FunctionRef<absl::Status(std::int64_t, std::byte*)> task) {
  struct Failure {
    Mutex mutex;
    absl::Status status ABSL_GUARDED_BY(mutex);
    std::atomic<std::int64_t> task;
  } first = {.task = count};
  const auto attempt = [&](std::int64_t i, std::byte* scratch) {
    if (i > first.task.load(std::memory_order_relaxed)) return;
    absl::Status status = task(i, scratch);
    if (status.ok()) return;
    const MutexLock lock(first.mutex);
    if (i > first.task) return;
    first.task = i;
    first.status = std::move(status);
  };
  TY_RETURN_IF_ERROR(bytes > 0 ? ForEachWithScratch(count, bytes, attempt)
                               : ForEach(count, [&](std::int64_t i) { attempt(i, nullptr); }));
  const MutexLock lock(first.mutex);
  return first.status;
}

absl::Status CpuStream::TryEachRun(
    const Items& items,
    absl::FunctionRef<absl::Status(std::int64_t, std::int64_t, std::byte*)> task) {
  const auto nanoseconds_per_task = static_cast<double>(Threshold(100'000, 100));
  const std::int64_t step = RoundUp(
      static_cast<std::int64_t>(nanoseconds_per_task / items.nanoseconds) + 1, items.multiple);
  return TryEach(CeilDiv(items.count, step), items.scratch_bytes,
                 [&](std::int64_t i, std::byte* scratch) {
                   return task(i * step, std::min(step, items.count - (i * step)), scratch);
                 });
}

absl::Status CpuStream::Produce(void* out, std::int64_t count, std::int64_t width,
                                absl::FunctionRef<void(std::int64_t, std::int64_t, void*)> fill) {
  const bool streaming = IsWorthStreaming(count * width);
  // Narrow outputs often come from wider inputs, which cost more to read.
  return ForEachRange(count, std::max<std::int64_t>(width, 4), [&](auto begin, auto total) {
    Scratch scratch;
    for (std::int64_t first = begin; first < begin + total; first += kBlock) {
      const std::int64_t length = std::min(kBlock, begin + total - first);
      std::byte* to = static_cast<std::byte*>(out) + (first * width);
      fill(first, length, streaming ? scratch.bytes : to);
      if (streaming) StreamBytes(to, scratch.bytes, length * width);
    }
    if (streaming) FinishStreaming();
  });
}

absl::Status CpuStream::CopyFromHost(void* to, const void* from, std::int64_t bytes) {
  if (bytes == 0) return absl::OkStatus();
  Walk<2> walk;
  walk.Append({.extent = bytes, .stride = {1, 1}});
  return Copy({.width = 1, .walk = walk, .to = to, .from = from});
}

absl::Status CpuStream::Zero(void* to, std::int64_t bytes) {
  return ForEachRange(bytes, 1, [&](std::int64_t first, std::int64_t length) {
    std::memset(static_cast<std::byte*>(to) + first, 0, length);
  });
}

}  // namespace tensoryard::cpu
