#include "server/calls/upload_turns.h"

#include <utility>

#include "engine/core/mutex.h"

namespace tensoryard::server {

void UploadTurns::Await(std::function<void(Turn)> begin) {
  const MutexLock lock(mutex_);
  waiting_.push_back(std::move(begin));
  GiveFreeTurns();
}

void UploadTurns::EndLongTurns() {
  const MutexLock lock(mutex_);
  running_.remove_if(
      [cutoff = Clock::now() - kLongestTurn](auto turn) { return turn.second < cutoff; });
  GiveFreeTurns();
}

void UploadTurns::GiveFreeTurns() {
  // A call that has ended drops its turn on the spot, which must not recurse.
  if (std::exchange(giving_, true)) return;
  while (!waiting_.empty() && running_.size() < count_) {
    const std::function<void(Turn)> begin = std::move(waiting_.front());
    waiting_.pop_front();
    const std::uint64_t number = running_.emplace_back(++given_, Clock::now()).first;
    mutex_.unlock();
    begin(Turn(nullptr, [this, number](void*) {
      const MutexLock lock(mutex_);
      running_.remove_if([&](auto turn) { return turn.first == number; });
      GiveFreeTurns();
    }));
    mutex_.lock();
  }
  giving_ = false;
}

}  // namespace tensoryard::server
