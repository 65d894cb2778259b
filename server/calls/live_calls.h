#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "engine/core/mutex.h"

namespace tensoryard::server {

// The calls in progress, for ending those that must end and waiting for those at work. Thread-safe.
class LiveCalls {
 public:
  using TimePoint = std::chrono::steady_clock::time_point;

  class Call {
   public:
    virtual ~Call() = default;
    // False for a call that may stay open with nothing to do.
    virtual bool is_work() const { return true; }
    // Ends the call if it has been waiting for its client since before `cutoff`.
    virtual void EndIfStalledSince(TimePoint cutoff) = 0;
    virtual void EndIfRevoked() = 0;
    virtual void Abort(const absl::Status& reason) = 0;
  };

  void Add(std::weak_ptr<Call> call) {
    const MutexLock lock(mutex_);
    calls_.push_back(std::move(call));
  }

  std::vector<std::shared_ptr<Call>> All() {
    std::vector<std::shared_ptr<Call>> all;
    const MutexLock lock(mutex_);
    std::erase_if(calls_, [&](const std::weak_ptr<Call>& entry) {
      std::shared_ptr<Call> call = entry.lock();
      if (call == nullptr) return true;
      all.push_back(std::move(call));
      return false;
    });
    return all;
  }

  void EndThoseStalledSince(TimePoint cutoff) {
    for (const auto& call : All()) call->EndIfStalledSince(cutoff);
  }

 private:
  Mutex mutex_;
  std::vector<std::weak_ptr<Call>> calls_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard::server
