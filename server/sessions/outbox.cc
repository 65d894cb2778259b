#include "server/sessions/outbox.h"

namespace tensoryard::server {

void Outbox::Listen(Listener listener) {
  MutexLock lock(mutex_);
  absl::Status reason = closed_;
  if (reason.ok()) {
    listener_.swap(listener);
    reason = absl::AbortedError("another Run stream has taken over the session");
  }
  lock.unlock();
  if (listener) listener(reason);
}

void Outbox::Close(const absl::Status& reason) {
  MutexLock lock(mutex_);
  closed_ = reason;
  const Listener listener = std::exchange(listener_, nullptr);
  const std::deque<Reply> dropped = std::exchange(replies_, {});
  lock.unlock();
  if (listener) listener(reason);
}

void Outbox::Promise(std::size_t weight) {
  const MutexLock lock(mutex_);
  owed_ += weight;
}

void Outbox::Deliver(Reply reply) {
  MutexLock lock(mutex_);
  if (!closed_.ok()) return;
  replies_.push_back(std::move(reply));
  const Listener listener = replies_.size() == 1 ? listener_ : nullptr;
  lock.unlock();
  if (listener) listener(absl::OkStatus());
}

std::optional<Reply> Outbox::Take() {
  const MutexLock lock(mutex_);
  if (replies_.empty()) return std::nullopt;
  Reply reply = std::move(replies_.front());
  replies_.pop_front();
  owed_ -= reply.weight;
  return reply;
}

std::size_t Outbox::owed() const {
  const MutexLock lock(mutex_);
  return owed_;
}

}  // namespace tensoryard::server
