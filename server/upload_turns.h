#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <mutex>

namespace tensoryard::server {

// Lets a few streamed uploads begin at a time. gRPC buffers a window of each that it is sent,
// outside any budget, and more at once would go no faster. Thread-safe.
class UploadTurns {
 public:
  using Clock = std::chrono::steady_clock;
  // Dropping it passes the turn on.
  using Turn = std::shared_ptr<void>;

  // After this an upload goes on without its turn, so that slow clients hold up no others.
  static constexpr std::chrono::seconds kLongestTurn{1};

  explicit UploadTurns(std::size_t count) : count_(count) {}

  // Calls `begin`, which must not block, in order of asking.
  void Await(std::function<void(Turn)> begin);
  void EndLongTurns();

 private:
  void GiveFreeTurns(std::unique_lock<std::mutex> lock);

  const std::size_t count_;
  std::mutex mutex_;
  std::deque<std::function<void(Turn)>> waiting_;
  // When each running turn began, by its number.
  std::list<std::pair<std::uint64_t, Clock::time_point>> running_;
  std::uint64_t given_ = 0;
  bool giving_ = false;
};

}  // namespace tensoryard::server
