#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <list>
#include <memory>

#include "engine/core/mutex.h"

namespace tensoryard::server {

// Lets only a few Upload calls receive at a time. gRPC buffers a flow-control window for each,
// outside any budget, and more at once would go no faster. Thread-safe.
class UploadTurns {
 public:
  using Clock = std::chrono::steady_clock;
  // The right to receive. Dropping it passes the turn on.
  using Turn = std::shared_ptr<void>;

  // After this long an upload goes on without its turn, so that slow clients hold up no others.
  static constexpr std::chrono::seconds kLongestTurn{1};

  explicit UploadTurns(std::size_t count) : count_(count) {}

  // Calls `begin`, which must not block, once a turn is free. Turns are given in order of asking.
  void Await(std::function<void(Turn)> begin);
  void EndLongTurns();

 private:
  // Releases the lock while each upload begins.
  void GiveFreeTurns() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::size_t count_;
  Mutex mutex_;
  std::deque<std::function<void(Turn)>> waiting_ ABSL_GUARDED_BY(mutex_);
  // When each running turn began, by its number.
  std::list<std::pair<std::uint64_t, Clock::time_point>> running_ ABSL_GUARDED_BY(mutex_);
  std::uint64_t given_ ABSL_GUARDED_BY(mutex_) = 0;
  bool giving_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace tensoryard::server
