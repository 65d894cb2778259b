#include "engine/runtime/scheduler.h"

#include <algorithm>

namespace tensoryard {
namespace {

// OpenBLAS has scratch buffers for a fixed number of callers.
constexpr int kMostLargeSlots = 64;
constexpr int kDiskSlots = 4;

}  // namespace

Scheduler::Scheduler(int cores) : large_slots_(std::min(cores, kMostLargeSlots)) {
  const int workers = large_slots_ + kDiskSlots + std::max(2, large_slots_ / 4);
  for (int i = 0; i < workers; ++i) workers_.emplace_back([this] { Work(); });
}

Scheduler::~Scheduler() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
}

void Scheduler::Post(Lane lane, const void* owner, absl::AnyInvocable<void(Lane)> work) {
  std::deque<Task>& queue = lane == Lane::kSmall ? small_ : lane == Lane::kDisk ? disk_ : large_;
  {
    const std::scoped_lock lock(mutex_);
    queue.push_back({.lane = lane, .owner = owner, .work = std::move(work)});
  }
  changed_.notify_one();
}

void Scheduler::Expedite(const void* owner) {
  const std::scoped_lock lock(mutex_);
  for (std::deque<Task>* queue : {&disk_, &large_}) {
    const auto task = std::ranges::find(*queue, owner, &Task::owner);
    if (task == queue->end()) continue;
    small_.emplace_back(std::move(*task)).lane = Lane::kSmall;
    queue->erase(task);
    changed_.notify_one();
  }
}

int Scheduler::LargeSlotsFor(Lane lane) const {
  if (lane == Lane::kExclusive) return large_slots_;
  return lane == Lane::kLarge ? 1 : 0;
}

std::deque<Scheduler::Task>* Scheduler::RunnableQueue() {
  if (!large_.empty() && slots_in_use_ + LargeSlotsFor(large_.front().lane) <= large_slots_) {
    return &large_;
  }
  if (!disk_.empty() && using_disk_ < kDiskSlots) return &disk_;
  return small_.empty() ? nullptr : &small_;
}

void Scheduler::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return RunnableQueue() != nullptr || stopping_; });
    std::deque<Task>* queue = RunnableQueue();
    // Whatever is left waits for a running task, whose worker will come back for it.
    if (queue == nullptr) return;
    Task task = std::move(queue->front());
    queue->pop_front();
    slots_in_use_ += LargeSlotsFor(task.lane);
    if (task.lane == Lane::kDisk) ++using_disk_;
    if (RunnableQueue() != nullptr) changed_.notify_one();
    lock.unlock();
    std::exchange(task.work, nullptr)(task.lane);
    lock.lock();
    slots_in_use_ -= LargeSlotsFor(task.lane);
    if (task.lane == Lane::kDisk) --using_disk_;
  }
}

}  // namespace tensoryard
