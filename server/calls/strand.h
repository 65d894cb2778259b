#pragma once

#include <deque>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "engine/core/mutex.h"

namespace tensoryard::server {

// Runs functions one at a time and in order, on whichever thread finds it idle. It holds no lock
// while they run, so they can call into other strands without deadlock. The caller of Run must keep
// the strand alive until it returns.
class Strand {
 public:
  void Run(absl::AnyInvocable<void()> work) {
    MutexLock lock(mutex_);
    if (running_) return waiting_.push_back(std::move(work));
    running_ = true;
    while (true) {
      lock.unlock();
      std::exchange(work, nullptr)();
      lock.lock();
      if (waiting_.empty()) break;
      work = std::move(waiting_.front());
      waiting_.pop_front();
    }
    running_ = false;
  }

 private:
  Mutex mutex_;
  std::deque<absl::AnyInvocable<void()>> waiting_ ABSL_GUARDED_BY(mutex_);
  bool running_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace tensoryard::server
