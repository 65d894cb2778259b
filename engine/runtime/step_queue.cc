#include "engine/runtime/step_queue.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "engine/core/mutex.h"
#include "engine/core/status.h"

namespace tensoryard {
namespace {

// In estimated nanoseconds: what any step takes besides its kernels, and how long one session keeps
// a thread before it queues again behind the others.
constexpr double kStepOverhead = 500;
constexpr double kTurn = 4e6;
constexpr std::size_t kStepsLookedAt = 48;
// On a daemon that is never idle, a step that is short of memory may never get to run alone.
constexpr int kMostRetries = 8;

Lane LaneFor(const Step::Demand& demand) {
  if (demand.uses_disk) return Lane::kDisk;
  if (demand.only_launches) return Lane::kAccelerator;
  if (demand.nanoseconds > Step::kSmallWork) return Lane::kLarge;
  return demand.may_block ? Lane::kSmall : Lane::kCaller;
}

}  // namespace

std::shared_ptr<StepQueue> StepQueue::Create(Scheduler& scheduler, StreamLease host,
                                             Residency* residency) {
  auto queue = std::make_shared<StepQueue>(scheduler, std::move(host), residency);
  queue->streams_.OnLateError([weak = std::weak_ptr(queue)](const absl::Status& error) {
    if (const auto alive = weak.lock()) alive->NoteError(error, /*reported=*/false);
  });
  return queue;
}

void StepQueue::Push(std::unique_ptr<Step> step) {
  const MutexLock lock(mutex_);
  held_bytes_ += step->held_bytes;
  steps_.push_back(std::move(step));
  ++unpumped_;
}

void StepQueue::Pump() {
  {
    const MutexLock lock(mutex_);
    unpumped_ = 0;
    if (steps_.empty() || std::exchange(running_, true)) return;
  }
  // A step's callback may drop the last other reference.
  shared_from_this()->Drain(Lane::kCaller);
}

void StepQueue::Drain(Lane lane) {
  for (double turn_left = kTurn;;) {
    MutexLock lock(mutex_);
    if (steps_.size() == unpumped_) {
      running_ = false;
      return;
    }
    Step& step = *steps_.front();
    const absl::Status verdict = FrontVerdict();
    if (verdict.ok()) streams_.host().Resume();
    lock.unlock();
    if (!verdict.ok()) step.Fail(verdict);
    const Progress progress = verdict.ok() ? Advance(step, lane, turn_left) : Progress::kFinished;
    if (progress == Progress::kHandedOver) return;
    demand_.reset();
    retries_ = 0;
    if (progress == Progress::kFinished) PopFront();
    // The next large step waits its turn behind other sessions'.
    const bool keeps_lane =
        lane == Lane::kAccelerator || (lane == Lane::kLarge && scheduler_.MayKeepCore());
    if (!keeps_lane) lane = std::min(lane, Lane::kSmall);
  }
}

absl::Status StepQueue::FrontVerdict() const {
  if (!closed_.ok() || cancelled_ == 0 || !steps_.front()->cancellable) return closed_;
  return WithKind(absl::CancelledError("the work was cancelled"), ErrorKind::kCancelled);
}

std::optional<StepQueue::Progress> StepQueue::Prepare(Step& step) {
  for (const ValuePtr& input : step.inputs) {
    if (input == nullptr) continue;
    if (!input->ready()) {
      Await(input);
      return Progress::kHandedOver;
    }
    if (!input->get().ok()) return Fail(step, input->get().status());
  }
  if (std::exchange(step.follows_accelerator, false) && streams_.accelerator() != nullptr) {
    streams_.accelerator()->WhenIdle([self = shared_from_this()](absl::Status status) {
      self->accelerator_status_ = std::move(status);
      self->Post(Lane::kSmall);
    });
    return Progress::kHandedOver;
  }
  if (!accelerator_status_.ok()) return Fail(step, accelerator_status_);
  if (std::exchange(step.needs_admission, false) &&
      !step.Admit([self = shared_from_this()] { self->Post(Lane::kSmall); })) {
    return Progress::kHandedOver;
  }
  if (step.WantsToLookAhead()) step.LookAhead(Following());
  const absl::StatusOr<Step::Demand> demand = step.Prepare();
  if (!demand.ok()) return Fail(step, demand.status());
  demand_ = *demand;
  return std::nullopt;
}

std::vector<Step*> StepQueue::Following() const {
  std::vector<Step*> following;
  const MutexLock lock(mutex_);
  for (std::size_t i = 1; i < std::min<std::size_t>(steps_.size(), kStepsLookedAt); ++i)
    following.push_back(steps_[i].get());
  return following;
}

StepQueue::Progress StepQueue::Advance(Step& step, Lane lane, double& turn_left) {
  if (!demand_) {
    if (const std::optional<Progress> progress = Prepare(step)) return *progress;
  }
  const Step::Demand demand = demand_.value_or(Step::Demand{});
  const Lane needed = LaneFor(demand);
  if (needed > lane || turn_left <= 0 || MustQueueAgain(lane, demand)) {
    Post(std::max(needed, Lane::kSmall));
    return Progress::kHandedOver;
  }
  const absl::Status status = Run(step, lane, demand, turn_left);
  if (status.ok()) return step.is_finished() ? Progress::kFinished : Progress::kUnfinished;
  if (streams_.host().cancelled()) {
    // Going round again fails it with the reason.
    Post(Lane::kSmall);
    return Progress::kHandedOver;
  }
  return IsMemoryPressure(status) ? RetryOrFail(step, status) : Fail(step, status);
}

bool StepQueue::MustQueueAgain(Lane lane, const Step::Demand& demand) {
  // A retry stays on the core that it was given.
  if (retries_ > 0) return false;
  if (demand.is_long_launch())
    return lane != Lane::kAccelerator || !scheduler_.TryTakePlace(owner());
  // Work that mostly waits gives a core up.
  return lane == Lane::kLarge && (demand.uses_disk || demand.only_launches);
}

absl::Status StepQueue::Run(Step& step, Lane lane, const Step::Demand& demand, double& turn_left) {
  using Clock = std::chrono::steady_clock;
  // No estimate says how long a step waits for the accelerator, so a turn there goes by the clock.
  const bool is_timed = lane == Lane::kAccelerator;
  const Clock::time_point start = is_timed ? Clock::now() : Clock::time_point();
  absl::Status status = step.Run(streams_);
  streams_.EndStep();
  turn_left -= is_timed ? std::chrono::duration<double, std::nano>(Clock::now() - start).count()
                        : std::min(demand.nanoseconds, Step::kSmallWork);
  turn_left -= kStepOverhead;
  if (demand.is_long_launch() && streams_.accelerator() != nullptr) {
    // A fault of the device also gives the place back. Later calls report it.
    streams_.accelerator()->WhenIdle(
        [self = shared_from_this(), release = scheduler_.LeavePlaceToKernels(owner())](
            const absl::Status&) mutable { release(); });
  }
  return status;
}

StepQueue::Progress StepQueue::RetryOrFail(Step& step, const absl::Status& shortage) {
  const Rivals rivals =
      KindOf(shortage) == ErrorKind::kQuotaPressure ? Rivals::kOwnTenant : Rivals::kEveryone;
  if (retries_ == kMostRetries || (retries_ > 0 && scheduler_.HasRunAlone(rivals, owner())))
    return Fail(step, shortage);
  ++retries_;
  const std::shared_ptr<StepQueue> self = shared_from_this();
  scheduler_.PostRetry(rivals, owner(), [self](Lane given) { self->Drain(given); });
  ExpediteIfCancelled();
  return Progress::kHandedOver;
}

void StepQueue::Await(const ValuePtr& value) {
  MutexLock lock(mutex_);
  awaited_ = value;
  const absl::Status verdict = FrontVerdict();
  lock.unlock();
  // Once the waiter is in place, another thread may finish the step that owns `value`.
  const ValuePtr kept = value;  // NOLINT(performance-unnecessary-copy-initialization)
  if (!verdict.ok()) kept->Set(verdict);
  kept->WhenReady([self = shared_from_this()](const Value&) { self->Post(Lane::kSmall); });
}

void StepQueue::Post(Lane lane) {
  const std::shared_ptr<StepQueue> self = shared_from_this();
  scheduler_.Post(
      lane, owner(), [self](Lane given) { self->Drain(given); },
      /*is_short=*/demand_.value_or(Step::Demand{}).nanoseconds <= Step::kShortWork);
  if (lane != Lane::kSmall) ExpediteIfCancelled();
}

void StepQueue::ExpediteIfCancelled() {
  MutexLock lock(mutex_);
  const bool is_cancelled = !FrontVerdict().ok();
  lock.unlock();
  if (is_cancelled) scheduler_.Expedite(owner());
}

StepQueue::Progress StepQueue::Fail(Step& step, const absl::Status& error) {
  NoteError(error, step.reports_errors);
  step.Fail(error);
  return Progress::kFinished;
}

void StepQueue::PopFront() {
  accelerator_status_ = {};
  MutexLock lock(mutex_);
  // These free tensors, which is done outside the lock.
  const std::unique_ptr<Step> finished = std::move(steps_.front());
  const ValuePtr awaited = std::move(awaited_);
  steps_.pop_front();
  if (cancelled_ > 0) --cancelled_;
  held_bytes_ -= finished->held_bytes;
  absl::AnyInvocable<void()> resume;
  if (when_not_full_ && !full()) resume = std::exchange(when_not_full_, nullptr);
  lock.unlock();
  if (resume) resume();
}

void StepQueue::WhenNotFull(absl::AnyInvocable<void()> resume) {
  MutexLock lock(mutex_);
  if (full()) return when_not_full_.swap(resume);
  lock.unlock();
  resume();
}

bool StepQueue::IsFull() const {
  const MutexLock lock(mutex_);
  return full();
}

absl::Status StepQueue::CheckNotOverrun() const {
  const MutexLock lock(mutex_);
  if (steps_.size() < 8 * kFullAtSteps && held_bytes_ < 8 * kFullAtBytes) return absl::OkStatus();
  return ResourceExhausted("the session's queue is full, with %d commands of %d bytes",
                           steps_.size(), held_bytes_);
}

void StepQueue::Close(const absl::Status& reason) {
  MutexLock lock(mutex_);
  closed_.Update(reason);
  lock.unlock();
  Interrupt();
}

void StepQueue::CancelQueued() {
  MutexLock lock(mutex_);
  cancelled_ = steps_.size();
  lock.unlock();
  Interrupt();
}

void StepQueue::Interrupt() {
  MutexLock lock(mutex_);
  const absl::Status verdict = FrontVerdict();
  const ValuePtr awaited = awaited_;
  if (!verdict.ok()) streams_.host().Cancel();
  lock.unlock();
  if (!verdict.ok() && awaited != nullptr) awaited->Set(verdict);
  if (!verdict.ok()) scheduler_.Expedite(owner());
  Pump();
}

absl::Status StepQueue::TakeUnreportedError() {
  const MutexLock lock(mutex_);
  return std::exchange(unreported_, {});
}

void StepQueue::NoteError(const absl::Status& error, bool reported) {
  const MutexLock lock(mutex_);
  if (!reported) {
    unreported_.Update(error);
  } else if (unreported_ == error) {
    unreported_ = {};
  }
}

std::size_t StepQueue::size() const {
  const MutexLock lock(mutex_);
  return steps_.size();
}

}  // namespace tensoryard
