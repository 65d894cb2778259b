#include "server/sessions/client_session.h"

#include <limits>

namespace tensoryard::server {

void ClientSession::BeginCall() {
  const MutexLock lock(mutex_);
  ++calls_;
}

void ClientSession::EndCall() {
  const MutexLock lock(mutex_);
  --calls_;
  expiry_ = Clock::now() + lease_;
}

bool ClientSession::has_calls() const {
  const MutexLock lock(mutex_);
  return calls_ > 0;
}

bool ClientSession::ExpiredBy(Clock::time_point now) const {
  const MutexLock lock(mutex_);
  return calls_ == 0 && expiry_ <= now;
}

void ClientSession::Cancel(std::uint64_t through) {
  {
    const MutexLock lock(mutex_);
    cancelled_through_ = std::max(cancelled_through_.load(), through);
  }
  work_->CancelQueued();
}

void ClientSession::Close(const absl::Status& reason) {
  {
    const MutexLock lock(mutex_);
    closed_ = reason;
  }
  outbox_->Close(reason);
  work_->Close(reason);
  handles_.Close(reason);
  // Whoever waits for a command wakes, and finds the session closed.
  sequence_.AdvanceTo(std::numeric_limits<std::uint64_t>::max());
}

absl::Status ClientSession::closed() const {
  const MutexLock lock(mutex_);
  return closed_;
}

}  // namespace tensoryard::server
