#include "engine/runtime/scheduler.h"

#include <algorithm>
#include <utility>

#include "engine/core/assertion.h"

namespace tensoryard {
namespace {

// OpenBLAS has scratch buffers for a fixed number of callers.
constexpr int kMostLargeSlots = 64;
constexpr int kDiskSlots = 4;
constexpr std::size_t kAcceleratorSlots = 16;

bool AreRivals(Rivals rivals, Scheduler::Owner one, Scheduler::Owner other) {
  return rivals == Rivals::kEveryone || one.tenant == other.tenant;
}

}  // namespace

Scheduler::Scheduler(int cores, bool has_accelerator)
    : large_slots_(std::min(cores, kMostLargeSlots)) {
  const std::size_t count = large_slots_ + kDiskSlots + (has_accelerator ? kAcceleratorSlots : 0) +
                            std::max<std::size_t>(2, large_slots_ / 4);
  for (std::size_t i = 0; i < count; ++i)
    workers_.emplace_back([this, &woken = conditions_.emplace_back()] { Serve(woken); });
}

Scheduler::~Scheduler() {
  const MutexLock lock(mutex_);
  stopping_ = true;
  for (Condition& each : conditions_) each.NotifyOne();
}

void Scheduler::WakeWorker() {
  if (idle_.empty()) return;
  idle_.back()->NotifyOne();
  idle_.pop_back();
}

Scheduler::Queue& Scheduler::QueueFor(Lane lane) {
  if (lane == Lane::kAccelerator) return accelerator_;
  return lane == Lane::kSmall ? small_ : lane == Lane::kDisk ? disk_ : large_;
}

std::size_t Scheduler::RunningIn(Lane lane) const {
  return std::ranges::count(running_, lane, &Running::lane);
}

void Scheduler::Post(Lane lane, Owner owner, Work work) {
  TY_ASSERT(lane != Lane::kCaller);
  const MutexLock lock(mutex_);
  QueueFor(lane).push_back({.owner = owner, .work = std::move(work)});
  WakeWorker();
}

void Scheduler::PostRetry(Rivals rivals, Owner owner, Work work) {
  const MutexLock lock(mutex_);
  retries_.push_back({owner, std::move(work), Retry{.rivals = rivals, .follows = large_started_}});
  WakeWorker();
}

bool Scheduler::HasRunAlone(Rivals rivals, Owner owner) {
  const MutexLock lock(mutex_);
  return std::ranges::any_of(running_, [&](const Running& each) {
    return each.owner.session == owner.session &&
           !(rivals == Rivals::kEveryone ? each.met_anyone : each.met_own_tenant);
  });
}

bool Scheduler::MayKeepCore() {
  const MutexLock lock(mutex_);
  const auto is_in_retry = [](const Running& each) { return each.retry.has_value(); };
  return large_.empty() && retries_.empty() && std::ranges::none_of(running_, is_in_retry);
}

void Scheduler::Expedite(Owner owner) {
  const MutexLock lock(mutex_);
  for (Queue* queue : {&accelerator_, &disk_, &large_, &retries_}) {
    const auto task = std::ranges::find(*queue, owner.session,
                                        [](const Task& each) { return each.owner.session; });
    if (task == queue->end()) continue;
    small_.push_back(std::move(*task));
    queue->erase(task);
    WakeWorker();
  }
}

bool Scheduler::StillHolds(const Retry& retry) {
  if (!retry.holds_until || *retry.holds_until <= Clock::now()) return false;
  next_lapse_ = std::min(next_lapse_.value_or(*retry.holds_until), *retry.holds_until);
  return true;
}

// NOLINTBEGIN(bugprone-unchecked-optional-access): every task in `retries_` has a Retry.

bool Scheduler::MayStartRetry(Task& task) {
  Retry& retry = *task.retry;
  // Retries that could take each other's memory go one at a time, in order.
  for (auto earlier = retries_.begin(); &*earlier != &task; ++earlier) {
    if (earlier->owner.tenant == task.owner.tenant) return false;
    if (retry.rivals == Rivals::kEveryone && earlier->retry->rivals == retry.rivals) return false;
  }
  if (!retry.holds_until) retry.holds_until = Clock::now() + kLongestHold;
  for (const Running& each : running_) {
    if (!AreRivals(retry.rivals, task.owner, each.owner)) continue;
    if (each.number <= retry.follows || each.retry || StillHolds(retry)) return false;
  }
  return true;
}

bool Scheduler::IsHeldBack(Owner owner) {
  const auto holds = [&](const auto& each) {
    mutex_.AssumeHeld();
    return each.retry && AreRivals(each.retry->rivals, each.owner, owner) &&
           StillHolds(*each.retry);
  };
  return std::ranges::any_of(retries_, holds) || std::ranges::any_of(running_, holds);
}

// NOLINTEND(bugprone-unchecked-optional-access)

std::optional<Scheduler::Choice> Scheduler::Choose() {
  next_lapse_.reset();
  if (RunningIn(Lane::kLarge) < large_slots_) {
    for (auto task = retries_.begin(); task != retries_.end(); ++task) {
      if (MayStartRetry(*task)) return Choice{Lane::kLarge, &retries_, task};
    }
    for (auto task = large_.begin(); task != large_.end(); ++task) {
      if (!IsHeldBack(task->owner)) return Choice{Lane::kLarge, &large_, task};
    }
  }
  if (RunningIn(Lane::kAccelerator) < kAcceleratorSlots) {
    for (auto task = accelerator_.begin(); task != accelerator_.end(); ++task) {
      if (!IsHeldBack(task->owner)) return Choice{Lane::kAccelerator, &accelerator_, task};
    }
  }
  if (!disk_.empty() && using_disk_ < kDiskSlots) return Choice{Lane::kDisk, &disk_, disk_.begin()};
  if (!small_.empty()) return Choice{Lane::kSmall, &small_, small_.begin()};
  return std::nullopt;
}

std::list<Scheduler::Running>::iterator Scheduler::StartLarge(const Task& task, Lane lane) {
  Running started = {
      .owner = task.owner, .retry = task.retry, .number = ++large_started_, .lane = lane};
  if (started.retry) started.retry->holds_until = Clock::now() + kLongestHold;
  for (Running& other : running_) {
    started.met_anyone = other.met_anyone = true;
    if (other.owner.tenant == task.owner.tenant)
      started.met_own_tenant = other.met_own_tenant = true;
  }
  return running_.insert(running_.end(), started);
}

void Scheduler::Serve(Condition& woken) {
  MutexLock lock(mutex_);
  while (true) {
    const std::optional<Choice> choice = Choose();
    if (!choice) {
      // Whatever is left waits for a running task, whose worker will come back for it.
      if (stopping_) return;
      idle_.push_back(&woken);
      next_lapse_ ? woken.WaitUntil(mutex_, *next_lapse_) : woken.Wait(mutex_);
      std::erase(idle_, &woken);
      continue;
    }
    Task task = std::move(*choice->task);
    choice->queue->erase(choice->task);
    const bool is_tracked = choice->lane == Lane::kLarge || choice->lane == Lane::kAccelerator;
    const auto running = is_tracked ? StartLarge(task, choice->lane) : running_.end();
    if (choice->lane == Lane::kDisk) ++using_disk_;
    if (Choose() || next_lapse_) WakeWorker();
    lock.unlock();
    std::exchange(task.work, nullptr)(choice->lane);
    lock.lock();
    if (is_tracked) running_.erase(running);
    if (choice->lane == Lane::kDisk) --using_disk_;
  }
}

}  // namespace tensoryard
