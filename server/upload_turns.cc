#include "server/upload_turns.h"

#include <utility>

namespace tensoryard::server {

void UploadTurns::Await(std::function<void(Turn)> begin) {
  std::unique_lock lock(mutex_);
  waiting_.push_back(std::move(begin));
  GiveFreeTurns(std::move(lock));
}

void UploadTurns::EndLongTurns() {
  std::unique_lock lock(mutex_);
  running_.remove_if(
      [cutoff = Clock::now() - kLongestTurn](auto turn) { return turn.second < cutoff; });
  GiveFreeTurns(std::move(lock));
}

void UploadTurns::GiveFreeTurns(std::unique_lock<std::mutex> lock) {
  // A call that has ended drops its turn on the spot, which must not recurse.
  if (std::exchange(giving_, true)) return;
  while (!waiting_.empty() && running_.size() < count_) {
    const std::function<void(Turn)> begin = std::move(waiting_.front());
    waiting_.pop_front();
    const std::uint64_t number = running_.emplace_back(++given_, Clock::now()).first;
    lock.unlock();
    begin(Turn(nullptr, [this, number](void*) {
      std::unique_lock relock(mutex_);
      running_.remove_if([&](auto turn) { return turn.first == number; });
      GiveFreeTurns(std::move(relock));
    }));
    lock.lock();
  }
  giving_ = false;
}

}  // namespace tensoryard::server
