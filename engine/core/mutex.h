#pragma once

// The standard mutexes, with annotations from which Clang checks that each guarded field is touched
// only under its lock. Abseil's own mutex is not used, because ThreadSanitizer cannot see into the
// prebuilt library.

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "absl/base/thread_annotations.h"

namespace tensoryard {

class ABSL_LOCKABLE Mutex {
 public:
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { native_.lock(); }
  void unlock() ABSL_UNLOCK_FUNCTION() { native_.unlock(); }
  [[nodiscard]] bool try_lock() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true) { return native_.try_lock(); }

  // Clang checks a lambda as if no lock were held. One that runs under the lock says so with this.
  void AssumeHeld() const ABSL_ASSERT_EXCLUSIVE_LOCK() {}

 private:
  friend class Condition;
  std::mutex native_;
};

// Holds a mutex to the end of the scope, or until it is unlocked by hand.
class ABSL_SCOPED_LOCKABLE MutexLock {
 public:
  explicit MutexLock(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : lock_(mutex) {}
  MutexLock(Mutex& mutex, std::adopt_lock_t adopt) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex)
      : lock_(mutex, adopt) {}
  ~MutexLock() ABSL_UNLOCK_FUNCTION() {}  // NOLINT(*-use-equals-default)

  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { lock_.lock(); }
  void unlock() ABSL_UNLOCK_FUNCTION() { lock_.unlock(); }

 private:
  std::unique_lock<Mutex> lock_;
};

// A condition variable. A wait may end early, so callers test their condition in a loop.
class Condition {
 public:
  void Wait(Mutex& mutex) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    std::unique_lock lock(mutex.native_, std::adopt_lock);
    native_.wait(lock);
    static_cast<void>(lock.release());
  }

  void WaitUntil(Mutex& mutex, std::chrono::steady_clock::time_point deadline)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    std::unique_lock lock(mutex.native_, std::adopt_lock);
    native_.wait_until(lock, deadline);
    static_cast<void>(lock.release());
  }

  void NotifyOne() { native_.notify_one(); }
  void NotifyAll() { native_.notify_all(); }

 private:
  std::condition_variable native_;
};

// A mutex that the thread which holds it may take again.
class ABSL_LOCKABLE RecursiveMutex {
  friend class RecursiveLock;
  std::recursive_mutex native_;
};

class ABSL_SCOPED_LOCKABLE RecursiveLock {
 public:
  explicit RecursiveLock(RecursiveMutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex)
      : lock_(mutex.native_) {}
  ~RecursiveLock() ABSL_UNLOCK_FUNCTION() {}  // NOLINT(*-use-equals-default)

 private:
  std::scoped_lock<std::recursive_mutex> lock_;
};

}  // namespace tensoryard
