#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <list>
#include <optional>
#include <thread>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "engine/backend/core_turn.h"
#include "engine/core/mutex.h"
#include "engine/runtime/accelerator_shares.h"
#include "engine/runtime/core_shares.h"

namespace tensoryard {

// Where work runs. Each lane may also run the work of those with lower numbers.
enum class Lane : std::uint8_t {
  kCaller = 0,       // The thread that queued it: for work too small to be worth a handover.
  kSmall = 1,        // Any worker. Some are kept free of large work.
  kAccelerator = 2,  // On workers that launch kernels or wait, as AcceleratorShares hands them out.
  kDisk = 3,         // A few at a time, on workers of their own, since they mostly wait.
  kLarge = 4,        // On the cores, as CoreShares divides them.
};

// A task's rivals are those whose large work could free the memory that the task lacks.
enum class Rivals : std::uint8_t { kOwnTenant, kEveryone };

// The workers that all sessions share. Thread-safe.
class Scheduler {
 public:
  // The time that a session has used on each device. Only the scheduler touches it.
  struct SessionTimes {
    UsedTime::Seconds on_cores{};
    UsedTime::Seconds on_accelerator{};
  };
  // The session and the tenant that post a task. The address in `session` identifies the session.
  struct Owner {
    SessionTimes* session;
    Account* tenant;
  };
  // A task's function. Its argument is the lane that it runs in.
  using Work = absl::AnyInvocable<void(Lane)>;

  // A retry holds back its rivals' new work, so that it can run alone. It does so for at most this
  // long while it waits, and again while it runs, so that nobody waits for another tenant's long
  // op.
  static constexpr std::chrono::milliseconds kLongestHold{100};

  Scheduler(int cores, const Budget& host_memory, bool has_accelerator);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  // Finishes all posted work before it returns.
  ~Scheduler();

  // Queues work in a lane other than kCaller. Short work may overtake long work, and needs no place
  // on the accelerator.
  void Post(Lane lane, Owner owner, Work work, bool is_short);
  // Posts large work that ran short of memory. It starts once the rivals now running have finished.
  void PostRetry(Rivals rivals, Owner owner, Work work);
  // Whether the owner is running large work which no rival has overlapped.
  bool HasRunAlone(Rivals rivals, Owner owner);
  // Whether a task that is running large work may go on to more of it on the same thread. It
  // may if that keeps nobody waiting, and saves a handover to a thread whose cache is cold.
  bool MayKeepCore();
  // Whether the owner's running task has a place on the accelerator (see AcceleratorShares) for one
  // long op. It has one if it was posted as long work, and otherwise takes one if that keeps nobody
  // waiting.
  bool TryTakePlace(Owner owner);
  // Keeps the task's place taken until the kernels that the op launched have run. Call the returned
  // function then, to release the place. The owner must live until that call.
  absl::AnyInvocable<void()> LeavePlaceToKernels(Owner owner);
  // Hurries cancelled work to its end: moves the owner's waiting tasks to the small lane, and
  // resumes any task that has given up its core.
  void Expedite(Owner owner);

 private:
  using Clock = std::chrono::steady_clock;

  // The state of a task that runs again after a shortage of memory.
  struct Retry {
    Rivals rivals;
    // How many large tasks had started when the retry was posted. It waits for its rivals among
    // them.
    std::uint64_t follows;
    // When the retry stops holding back its rivals. It is set when the retry is next in line, and
    // again when it starts.
    std::optional<Clock::time_point> holds_until;
  };
  struct Task {
    Owner owner;
    Work work;
    std::optional<Retry> retry;
    bool is_short = false;
    // Whether large work may start now.
    bool has_core = false;
    Clock::time_point posted = Clock::now();
  };
  // A task that has started, on the accelerator or on the cores.
  struct Running final : CoreTurn {
    enum class State : std::uint8_t { kAtWork, kWaitsForCore, kWaitsForOther };

    Running(Scheduler& its_scheduler, const Task& task, Lane its_lane, std::uint64_t its_number)
        : scheduler(its_scheduler),
          owner(task.owner),
          retry(task.retry),
          number(its_number),
          lane(its_lane) {}

    void LeaveCore() override;
    void TakeCore() override;
    bool is_on_core() const { return lane == Lane::kLarge && state == State::kAtWork; }

    Scheduler& scheduler;
    Owner owner;
    std::optional<Retry> retry;
    std::uint64_t number;
    Lane lane;
    bool met_own_tenant = false;
    bool met_anyone = false;
    State state = State::kAtWork;
    bool is_expedited = false;
    Clock::time_point got_core = Clock::now();
    Clock::time_point charged_until = got_core;
    Clock::time_point asked_for_core;
    Condition has_core;
    // The task's worker and place on the accelerator, if it has them.
    std::optional<AcceleratorShares::Hold> worker;
    std::optional<AcceleratorShares::Hold> place;
  };
  // Counts large tasks: those that have started, those of them that are not waiting for another
  // task, and those that have a core.
  struct Load {
    int started = 0;
    int active = 0;
    int on_core = 0;
  };
  using Queue = std::deque<Task>;
  struct Choice {
    Lane lane;
    Queue* queue;
    Queue::iterator task;
  };

  static AcceleratorShares::Claim ClaimOf(const Task& task) {
    return {task.owner.tenant, &task.owner.session->on_accelerator, !task.is_short};
  }

  void Serve(Condition& woken);
  // Wakes the worker that fell idle last, whose stack is the likeliest to be in a cache.
  void WakeWorker() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Queue& QueueFor(Lane lane) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void StartWorker() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void WaitForWork(Condition& woken) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Charge(Running& running) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Divides the cores anew among the large tasks, both started and waiting.
  void Rebalance() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Load LoadOf(const Account* tenant) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool MayContend(const Task& task, Load own) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::optional<Choice> ChooseLarge() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::optional<Choice> ChooseForAccelerator() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  AcceleratorShares::Hold Take(AcceleratorShares::Resource resource, Owner owner)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Release(std::optional<AcceleratorShares::Hold>& hold) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Returns the task that is running the owner's steps, or null if that task is not in `running_`.
  Running* LatestOf(Owner owner) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::optional<Choice> Choose() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool MayStartRetry(Task& task) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool IsHeldBack(Owner owner) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Whether the retry still holds back its rivals. If so, a worker will wake when the hold ends.
  bool StillHolds(const Retry& retry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::list<Running>::iterator StartLarge(const Task& task, Lane lane)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const int cores_;
  // The number of workers kept for small work and for the disk.
  const std::size_t other_workers_;
  const Budget& host_memory_;
  Mutex mutex_;
  // Each worker sleeps on a condition of its own.
  std::deque<Condition> conditions_;
  std::vector<Condition*> idle_ ABSL_GUARDED_BY(mutex_);
  Queue small_ ABSL_GUARDED_BY(mutex_);
  Queue accelerator_ ABSL_GUARDED_BY(mutex_);
  Queue disk_ ABSL_GUARDED_BY(mutex_);
  Queue large_ ABSL_GUARDED_BY(mutex_);
  Queue retries_ ABSL_GUARDED_BY(mutex_);
  // Large work, and work on the accelerator: both may hold memory that a retry waits for.
  std::list<Running> running_ ABSL_GUARDED_BY(mutex_);
  std::uint64_t large_started_ ABSL_GUARDED_BY(mutex_) = 0;
  int using_disk_ ABSL_GUARDED_BY(mutex_) = 0;
  // When Choose may next decide differently, because a hold ends or the cores are due to be
  // divided.
  std::optional<Clock::time_point> next_lapse_ ABSL_GUARDED_BY(mutex_);
  // The earliest time at which an idle worker will wake by itself.
  std::optional<Clock::time_point> alarm_ ABSL_GUARDED_BY(mutex_);
  CoreShares shares_ ABSL_GUARDED_BY(mutex_);
  AcceleratorShares accelerator_shares_ ABSL_GUARDED_BY(mutex_);
  // When the cores are next divided. It is set only while tasks compete for them.
  std::optional<Clock::time_point> next_rebalance_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::jthread> workers_;
};

}  // namespace tensoryard
