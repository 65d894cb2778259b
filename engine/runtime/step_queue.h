#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>

#include "engine/core/mutex.h"
#include "engine/runtime/scheduler.h"
#include "engine/runtime/step.h"

namespace tensoryard {

// Runs a session's steps in order. The queue has no thread of its own. Whoever finds it idle runs
// its small steps, a worker runs the large ones, and no thread is held while a step waits.
// Thread-safe.
class StepQueue : public std::enable_shared_from_this<StepQueue> {
 public:
  static constexpr std::size_t kFullAtSteps = 16384;
  static constexpr std::int64_t kFullAtBytes = 16 * kMiB;

  static std::shared_ptr<StepQueue> Create(Scheduler& scheduler, StreamLease host,
                                           Residency* residency);
  StepQueue(Scheduler& scheduler, StreamLease host, Residency* residency)
      : scheduler_(scheduler), streams_(std::move(host), residency) {}

  // Queues a step, which does not start before the next Pump. So the step always sees the steps and
  // releases that arrived with it, however soon the queue reaches it.
  void Push(std::unique_ptr<Step> step);
  // Lets the pushed steps start. It may run small steps, and their callbacks, on this thread.
  void Pump();

  // Calls `resume` as soon as the queue is not full, which may be at once. It replaces any earlier
  // callback.
  void WhenNotFull(absl::AnyInvocable<void()> resume);

  bool IsFull() const;

  // Fails once the queue is far past full. This is for unary calls, which flow control cannot hold
  // back as it does the Run call.
  absl::Status CheckNotOverrun() const;

  // Fails every step from now on with `reason`, and stops a running one at its next block.
  void Close(const absl::Status& reason);
  // Like Close, but only for the cancellable steps that are queued now. Later steps run as usual.
  void CancelQueued();

  // Returns and forgets the first error that has not been reported to the client, if any.
  absl::Status TakeUnreportedError();
  void NoteError(const absl::Status& error, bool reported);

  std::size_t size() const;
  // Other threads may use the streams only to allocate memory.
  Streams& streams() { return streams_; }

 private:
  enum class Progress : std::uint8_t { kFinished, kUnfinished, kHandedOver };

  void Drain(Lane lane);
  absl::Status FrontVerdict() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Wakes or stops the front step, if it is to fail.
  void Interrupt() ABSL_LOCKS_EXCLUDED(mutex_);
  // Returns nullopt once the step is ready to run, and otherwise what became of it.
  std::optional<Progress> Prepare(Step& step);
  std::vector<Step*> Following() const;
  Progress Advance(Step& step, Lane lane, double& turn_left);
  // Whether the front step must go through the scheduler, though this lane could run it.
  bool MustQueueAgain(Lane lane, const Step::Demand& demand);
  absl::Status Run(Step& step, Lane lane, const Step::Demand& demand, double& turn_left);
  void Await(const ValuePtr& value);
  void Post(Lane lane);
  // Covers a cancellation that came just before Post, when the scheduler had no task to expedite.
  void ExpediteIfCancelled();
  Progress RetryOrFail(Step& step, const absl::Status& shortage);
  Scheduler::Owner owner() { return {.session = &times_, .tenant = &streams_.host().account()}; }
  Progress Fail(Step& step, const absl::Status& error);
  void PopFront();
  bool full() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return steps_.size() >= kFullAtSteps || held_bytes_ >= kFullAtBytes;
  }

  Scheduler& scheduler_;
  Streams streams_;
  Scheduler::SessionTimes times_;

  mutable Mutex mutex_;
  std::deque<std::unique_ptr<Step>> steps_ ABSL_GUARDED_BY(mutex_);
  std::int64_t held_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  // How many steps at the back have been pushed since the last Pump.
  std::size_t unpumped_ ABSL_GUARDED_BY(mutex_) = 0;
  // True while the queue is running, posted to the scheduler, or waiting for something.
  bool running_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Status closed_ ABSL_GUARDED_BY(mutex_);
  // How many steps at the front were cancelled.
  std::size_t cancelled_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Status unreported_ ABSL_GUARDED_BY(mutex_);
  ValuePtr awaited_ ABSL_GUARDED_BY(mutex_);
  absl::AnyInvocable<void()> when_not_full_ ABSL_GUARDED_BY(mutex_);

  // The state of the front step. Only the thread that is running the queue touches it.
  std::optional<Step::Demand> demand_;
  int retries_ = 0;
  absl::Status accelerator_status_;
};

}  // namespace tensoryard
