#include "engine/runtime/scheduler.h"

#include <algorithm>

namespace tensoryard {
namespace {

// OpenBLAS has scratch buffers for a fixed number of callers.
constexpr int kMostLargeSlots = 64;

}  // namespace

Scheduler::Scheduler(int cores) : large_slots_(std::min(cores, kMostLargeSlots)) {
  const int workers = large_slots_ + std::max(2, large_slots_ / 4);
  for (int i = 0; i < workers; ++i) workers_.emplace_back([this] { Work(); });
}

Scheduler::~Scheduler() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
}

void Scheduler::Post(Lane lane, absl::AnyInvocable<void()> work) {
  const int slots = lane == Lane::kExclusive ? large_slots_ : lane == Lane::kLarge ? 1 : 0;
  {
    const std::scoped_lock lock(mutex_);
    (slots == 0 ? small_ : large_).push_back({.slots = slots, .work = std::move(work)});
  }
  changed_.notify_one();
}

std::deque<Scheduler::Task>* Scheduler::RunnableQueue() {
  if (!large_.empty() && slots_in_use_ + large_.front().slots <= large_slots_) return &large_;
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
    slots_in_use_ += task.slots;
    if (RunnableQueue() != nullptr) changed_.notify_one();
    lock.unlock();
    std::exchange(task.work, nullptr)();
    lock.lock();
    slots_in_use_ -= task.slots;
  }
}

}  // namespace tensoryard
