#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "engine/core/mutex.h"

namespace tensoryard::server {

// Tracks how many of a session's commands have arrived, for the calls that must wait for a given
// command. Thread-safe.
class Sequence {
 public:
  struct Waiter {
    std::uint64_t number;
    absl::AnyInvocable<void()> resume;
  };

  std::uint64_t received() const {
    const MutexLock lock(mutex_);
    return received_;
  }

  void AdvanceTo(std::uint64_t number) {
    std::vector<std::shared_ptr<Waiter>> due;
    MutexLock lock(mutex_);
    received_ = std::max(received_, number);
    std::erase_if(waiters_, [&](const std::weak_ptr<Waiter>& entry) {
      mutex_.AssumeHeld();
      std::shared_ptr<Waiter> waiter = entry.lock();
      if (waiter != nullptr && waiter->number > received_) return false;
      if (waiter != nullptr) due.push_back(std::move(waiter));
      return true;
    });
    lock.unlock();
    for (const auto& waiter : due) waiter->resume();
  }

  // Resumes `waiter` once its command has arrived, unless its owner has dropped it by then.
  void Await(const std::shared_ptr<Waiter>& waiter) {
    MutexLock lock(mutex_);
    waiters_.push_back(waiter);
    lock.unlock();
    AdvanceTo(0);
  }

 private:
  mutable Mutex mutex_;
  std::uint64_t received_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<std::weak_ptr<Waiter>> waiters_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard::server
