#include "engine/runtime/scheduler.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "engine/core/assertion.h"

namespace tensoryard {
namespace {

// OpenBLAS has scratch buffers for a fixed number of callers.
constexpr int kMostOnCores = 64;
// Each large task that has started holds a thread.
constexpr int kMostStartedByATenant = 64;
constexpr int kMostStarted = 512;
constexpr int kDiskSlots = 4;

bool AreRivals(Rivals rivals, Scheduler::Owner one, Scheduler::Owner other) {
  return rivals == Rivals::kEveryone || one.tenant == other.tenant;
}

}  // namespace

Scheduler::Scheduler(int cores, const Budget& host_memory, bool has_accelerator)
    : cores_(std::min(cores, kMostOnCores * 3 / 4)),
      other_workers_(kDiskSlots + std::max(2, cores_ / 4)),
      host_memory_(host_memory),
      shares_(cores) {
  const MutexLock lock(mutex_);
  const int for_accelerator = has_accelerator ? AcceleratorShares::kWorkers : 0;
  while (workers_.size() < other_workers_ + cores_ + for_accelerator) StartWorker();
}

void Scheduler::StartWorker() {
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

void Scheduler::Post(Lane lane, Owner owner, Work work, bool is_short) {
  TY_ASSERT(lane != Lane::kCaller);
  const MutexLock lock(mutex_);
  QueueFor(lane).push_back({.owner = owner, .work = std::move(work), .is_short = is_short});
  if (lane == Lane::kLarge) Rebalance();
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
  const auto needs_cores = [](const Running& each) {
    return each.retry || each.state == Running::State::kWaitsForCore;
  };
  return large_.empty() && retries_.empty() && std::ranges::none_of(running_, needs_cores);
}

AcceleratorShares::Hold Scheduler::Take(AcceleratorShares::Resource resource, Owner owner) {
  return accelerator_shares_.Take({owner.tenant, &owner.session->on_accelerator, resource});
}

void Scheduler::Release(std::optional<AcceleratorShares::Hold>& hold) {
  if (hold) accelerator_shares_.Release(*hold);
  hold.reset();
}

Scheduler::Running* Scheduler::LatestOf(Owner owner) {
  // An earlier task of the session may not have returned yet.
  for (Running& each : std::views::reverse(running_)) {
    if (each.owner.session == owner.session) return &each;
  }
  return nullptr;
}

bool Scheduler::TryTakePlace(Owner owner) {
  const MutexLock lock(mutex_);
  Running* running = LatestOf(owner);
  TY_ASSERT(running != nullptr && running->worker);
  if (running->place) return true;
  std::vector<AcceleratorShares::Claim> waiting(accelerator_.size());
  std::ranges::transform(accelerator_, waiting.begin(), ClaimOf);
  if (!accelerator_shares_.HasSparePlace(owner.tenant, waiting)) return false;
  running->place = Take(AcceleratorShares::Resource::kPlace, owner);
  return true;
}

absl::AnyInvocable<void()> Scheduler::LeavePlaceToKernels(Owner owner) {
  const MutexLock lock(mutex_);
  // A retry ran without a place, and its kernels take one all the same.
  if (Running* running = LatestOf(owner)) Release(running->place);
  return [this, place = Take(AcceleratorShares::Resource::kPlace, owner)] {
    const MutexLock relock(mutex_);
    accelerator_shares_.Release(place);
    if (!accelerator_.empty()) WakeWorker();
  };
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
  for (Running& each : running_) each.is_expedited |= each.owner.session == owner.session;
  // Unless the cores are contested, nothing has given way or is waiting for one.
  if (next_rebalance_) Rebalance();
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

Scheduler::Load Scheduler::LoadOf(const Account* tenant) const {
  Load load;
  for (const Running& each : running_) {
    if (each.lane != Lane::kLarge || (tenant != nullptr && each.owner.tenant != tenant)) continue;
    ++load.started;
    if (each.state != Running::State::kWaitsForOther) ++load.active;
    if (each.is_on_core()) ++load.on_core;
  }
  return load;
}

bool Scheduler::MayContend(const Task& task, Load own) {
  if (own.started >= std::max(kMostStartedByATenant, 2 * cores_) || IsHeldBack(task.owner))
    return false;
  if (own.active < cores_) return true;
  // A task that gives way keeps its memory, so only a few may, and only while memory is plentiful.
  const auto is_half_free = [](const Budget& memory) { return memory.room() > memory.limit() / 2; };
  if (task.is_short) return own.active <= 5 * cores_;
  return own.active < 4 * cores_ && retries_.empty() && is_half_free(host_memory_) &&
         is_half_free(task.owner.tenant->memory(Placement::kHost));
}

void Scheduler::Charge(Running& running) {
  const Clock::time_point now = Clock::now();
  const CoreShares::Seconds elapsed = now - std::exchange(running.charged_until, now);
  if (running.is_on_core())
    shares_.Charge(running.owner.tenant, running.owner.session->on_cores,
                   elapsed * (1 + running.helpers));
}

void Scheduler::Rebalance() {
  const Clock::time_point now = Clock::now();
  std::vector<CoreShares::Claim> claims;
  std::vector<Running*> started;
  for (Running& each : running_) {
    if (each.lane != Lane::kLarge || each.state == Running::State::kWaitsForOther) continue;
    Charge(each);
    started.push_back(&each);
    claims.push_back({.tenant = each.owner.tenant,
                      .session_time = &each.owner.session->on_cores,
                      .waited = each.is_on_core() ? Clock::duration() : now - each.asked_for_core,
                      .is_running = each.is_on_core(),
                      .held = each.is_on_core() ? now - each.got_core : Clock::duration(),
                      .helpers = each.helpers,
                      .is_bound = each.is_bound});
  }
  std::vector<Task*> waiting;
  std::map<const Account*, Load> loads;
  for (Task& task : large_) {
    task.has_core = false;
    const auto [load, is_new] = loads.try_emplace(task.owner.tenant);
    if (is_new) load->second = LoadOf(task.owner.tenant);
    if (!MayContend(task, load->second)) continue;
    waiting.push_back(&task);
    claims.push_back(
        {task.owner.tenant, &task.owner.session->on_cores, task.is_short, now - task.posted});
  }
  shares_.Assign(claims);

  bool is_contested = !large_.empty();
  const CoreShares::Claim* claim = claims.data();
  for (Running* each : started) {
    each->most_bound_helpers = claim->most_bound_helpers;
    each->most_helpers = claim->most_helpers;
    each->must_give_way = !claim++->has_core && !each->is_expedited;
    is_contested |= each->must_give_way || each->owner.tenant != started[0]->owner.tenant;
    if (each->must_give_way || each->is_on_core()) continue;
    each->state = Running::State::kAtWork;
    each->got_core = now;
    each->has_core.NotifyOne();
  }
  for (Task* task : waiting) task->has_core = claim++->has_core;
  next_rebalance_.reset();
  if (is_contested)
    next_rebalance_ = now + std::chrono::duration_cast<Clock::duration>(CoreShares::kSlice / 2);
}

void Scheduler::Running::LeaveCore() {
  const MutexLock lock(scheduler.mutex_);
  scheduler.Charge(*this);
  state = State::kWaitsForOther;
  scheduler.Rebalance();
  if (scheduler.next_rebalance_ || !scheduler.retries_.empty()) scheduler.WakeWorker();
}

void Scheduler::Running::TakeCore() {
  const MutexLock lock(scheduler.mutex_);
  scheduler.Charge(*this);
  state = State::kWaitsForCore;
  asked_for_core = Clock::now();
  scheduler.Rebalance();
  if (scheduler.next_rebalance_) scheduler.WakeWorker();
  while (state != State::kAtWork) has_core.Wait(scheduler.mutex_);
}

std::optional<Scheduler::Choice> Scheduler::ChooseLarge() {
  if (large_.empty() && retries_.empty()) return std::nullopt;
  const Load all = LoadOf(nullptr);
  if (all.on_core >= kMostOnCores || all.started >= kMostStarted) return std::nullopt;
  for (auto task = retries_.begin(); task != retries_.end(); ++task) {
    if (LoadOf(task->owner.tenant).on_core < cores_ && MayStartRetry(*task))
      return Choice{Lane::kLarge, &retries_, task};
  }
  // A task does not wait for another tenant's to give way, since a library call cannot. Nor does a
  // short one wait for its own tenant's.
  for (auto task = large_.begin(); task != large_.end(); ++task) {
    if (task->has_core && LoadOf(task->owner.tenant).on_core < cores_ + (task->is_short ? 1 : 0) &&
        !IsHeldBack(task->owner)) {
      return Choice{Lane::kLarge, &large_, task};
    }
  }
  return std::nullopt;
}

std::optional<Scheduler::Choice> Scheduler::ChooseForAccelerator() {
  std::vector<Queue::iterator> tasks;
  std::vector<AcceleratorShares::Claim> claims;
  for (auto task = accelerator_.begin(); task != accelerator_.end(); ++task) {
    if (IsHeldBack(task->owner)) continue;
    tasks.push_back(task);
    claims.push_back(ClaimOf(*task));
  }
  if (claims.empty()) return std::nullopt;
  const std::optional<std::size_t> chosen = accelerator_shares_.Choose(claims);
  if (!chosen) return std::nullopt;
  return Choice{Lane::kAccelerator, &accelerator_, tasks[*chosen]};
}

std::optional<Scheduler::Choice> Scheduler::Choose() {
  if (next_rebalance_ && *next_rebalance_ <= Clock::now()) Rebalance();
  next_lapse_ = next_rebalance_;
  if (std::optional<Choice> large = ChooseLarge()) return large;
  if (std::optional<Choice> launching = ChooseForAccelerator()) return launching;
  if (!disk_.empty() && using_disk_ < kDiskSlots) return Choice{Lane::kDisk, &disk_, disk_.begin()};
  if (!small_.empty()) return Choice{Lane::kSmall, &small_, small_.begin()};
  return std::nullopt;
}

std::list<Scheduler::Running>::iterator Scheduler::StartLarge(const Task& task, Lane lane) {
  // A session's earlier task has only to return, and must not cost this one a helper meanwhile.
  if (Running* earlier = LatestOf(task.owner)) {
    Charge(*earlier);
    earlier->state = Running::State::kWaitsForOther;
  }
  const auto started = running_.emplace(running_.end(), *this, task, lane, ++large_started_);
  if (started->retry) started->retry->holds_until = Clock::now() + kLongestHold;
  for (auto other = running_.begin(); other != started; ++other) {
    started->met_anyone = other->met_anyone = true;
    if (other->owner.tenant == task.owner.tenant)
      started->met_own_tenant = other->met_own_tenant = true;
  }
  if (lane == Lane::kLarge) {
    Rebalance();
  } else {
    started->worker = Take(AcceleratorShares::Resource::kWorker, task.owner);
    if (!task.is_short) started->place = Take(AcceleratorShares::Resource::kPlace, task.owner);
  }
  // Small work must still find a worker.
  if (!stopping_ && workers_.size() < other_workers_ + running_.size()) StartWorker();
  return started;
}

void Scheduler::WaitForWork(Condition& woken) {
  idle_.push_back(&woken);
  if (next_lapse_ && (!alarm_ || *next_lapse_ < *alarm_)) {
    const Clock::time_point deadline = *next_lapse_;
    alarm_ = deadline;
    woken.WaitUntil(mutex_, deadline);
    if (alarm_ == deadline) alarm_.reset();
  } else {
    woken.Wait(mutex_);
  }
  std::erase(idle_, &woken);
}

void Scheduler::Serve(Condition& woken) {
  MutexLock lock(mutex_);
  while (true) {
    const std::optional<Choice> choice = Choose();
    // Whatever is left waits for a running task, whose worker will come back for it.
    if (!choice && stopping_) return;
    if (!choice) {
      WaitForWork(woken);
      continue;
    }
    Task task = std::move(*choice->task);
    choice->queue->erase(choice->task);
    const bool is_tracked = choice->lane == Lane::kLarge || choice->lane == Lane::kAccelerator;
    const auto running = is_tracked ? StartLarge(task, choice->lane) : running_.end();
    if (choice->lane == Lane::kDisk) ++using_disk_;
    if (Choose() || (next_lapse_ && (!alarm_ || *next_lapse_ < *alarm_))) WakeWorker();
    CoreTurn::Current() = choice->lane == Lane::kLarge ? &*running : nullptr;
    lock.unlock();
    task.work(choice->lane);
    CoreTurn::Current() = nullptr;
    if (is_tracked) {
      // The work owns the session's time, and so is dropped only after that has been charged.
      lock.lock();
      Charge(*running);
      Release(running->place);
      Release(running->worker);
      running->state = Running::State::kWaitsForOther;
      lock.unlock();
    }
    task.work = nullptr;
    lock.lock();
    if (is_tracked) running_.erase(running);
    if (is_tracked) Rebalance();
    if (choice->lane == Lane::kDisk) --using_disk_;
  }
}

}  // namespace tensoryard
