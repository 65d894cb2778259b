#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <vector>

namespace tensoryard::server {

// Asks every live call, now and then, whether its client has stopped. Thread-safe.
class StallWatch {
 public:
  using TimePoint = std::chrono::steady_clock::time_point;

  class Watched {
   public:
    virtual ~Watched() = default;
    // Ends the call if it has been waiting for its client since before `cutoff`.
    virtual void EndIfStalledSince(TimePoint cutoff) = 0;
  };

  void Add(std::weak_ptr<Watched> call) {
    const std::scoped_lock lock(mutex_);
    calls_.push_back(std::move(call));
  }

  void EndThoseStalledSince(TimePoint cutoff) {
    std::unique_lock lock(mutex_);
    std::erase_if(calls_, [](const auto& call) { return call.expired(); });
    const std::vector<std::weak_ptr<Watched>> calls = calls_;
    lock.unlock();
    for (const auto& entry : calls) {
      if (const auto call = entry.lock()) call->EndIfStalledSince(cutoff);
    }
  }

 private:
  std::mutex mutex_;
  std::vector<std::weak_ptr<Watched>> calls_;
};

}  // namespace tensoryard::server
