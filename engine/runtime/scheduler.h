#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/any_invocable.h"

namespace tensoryard {

// Where work runs. Each lane may also run the work of those before it.
enum class Lane : std::uint8_t {
  kCaller,     // The thread that queued it: for work too small to be worth a handover.
  kSmall,      // Any worker. Some are kept free of large work.
  kDisk,       // A few at a time, on workers of their own, since they mostly wait.
  kLarge,      // At most one for each core at a time, in order.
  kExclusive,  // Large, and alone: it starts when running large work has given its memory back.
};

// The workers that all sessions share. Thread-safe.
class Scheduler {
 public:
  explicit Scheduler(int cores);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  // Runs all that was posted first.
  ~Scheduler();

  // `lane` is not kCaller. The work is told the lane that it runs in.
  void Post(Lane lane, const void* owner, absl::AnyInvocable<void(Lane)> work);
  // Moves the owner's waiting work to the small lane.
  void Expedite(const void* owner);

 private:
  struct Task {
    Lane lane;
    const void* owner;
    absl::AnyInvocable<void(Lane)> work;
  };

  void Work();
  std::deque<Task>* RunnableQueue();
  int LargeSlotsFor(Lane lane) const;

  const int large_slots_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Task> small_;
  std::deque<Task> disk_;
  std::deque<Task> large_;
  int using_disk_ = 0;
  int slots_in_use_ = 0;
  bool stopping_ = false;
  std::vector<std::jthread> workers_;
};

}  // namespace tensoryard
