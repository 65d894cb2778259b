#pragma once

#include <atomic>
#include <chrono>
#include <memory>

#include "engine/core/mutex.h"
#include "engine/runtime/handle_table.h"
#include "engine/runtime/session.h"
#include "server/access/grant.h"
#include "server/calls/strand.h"
#include "server/sessions/outbox.h"
#include "server/sessions/reply_log.h"
#include "server/sessions/sequence.h"

namespace tensoryard::server {

using Clock = std::chrono::steady_clock;

// An engine session with what the protocol adds: handles, sequence numbers, replies and a lease.
// Thread-safe.
class ClientSession {
 public:
  // Who opened the session and when, for statistics.
  struct Origin {
    std::int64_t number = 0;
    std::string peer;
    // Of the token that opened it. A private session has none.
    std::shared_ptr<const Grant> grant;
    Clock::time_point opened = Clock::now();
  };

  ClientSession(std::unique_ptr<Session> work, Clock::duration lease, Origin origin)
      : work_(std::move(work)),
        origin_(std::move(origin)),
        lease_(lease),
        expiry_(Clock::now() + lease) {}

  Session& work() const { return *work_; }
  const Origin& origin() const { return origin_; }
  HandleTable& handles() { return handles_; }
  Sequence& sequence() { return sequence_; }
  // The outbox is shared, because a step may outlive the session and still deliver a reply.
  const std::shared_ptr<Outbox>& outbox() const { return outbox_; }
  ReplyLog& sent() { return sent_; }
  // Batches are applied on this strand, so that an old Run call and its replacement cannot
  // interleave.
  Strand& commands() { return commands_; }

  // The lease runs down only while no call is between BeginCall and EndCall.
  void BeginCall();
  void EndCall();
  bool has_calls() const;
  bool ExpiredBy(Clock::time_point now) const;

  // Cancels what is queued. Commands up to `through` are to be cancelled as they arrive.
  void Cancel(std::uint64_t through);
  bool IsCancelled(std::uint64_t sequence) const { return sequence <= cancelled_through_; }

  // Cancels the session's work, frees its handles and ends its Run call.
  void Close(const absl::Status& reason);
  // Returns OK while the session is open, and afterwards the reason that it closed.
  absl::Status closed() const;

 private:
  const std::unique_ptr<Session> work_;
  const Origin origin_;
  HandleTable handles_;
  Sequence sequence_;
  const std::shared_ptr<Outbox> outbox_ = std::make_shared<Outbox>();
  ReplyLog sent_;
  Strand commands_;
  std::atomic<std::uint64_t> cancelled_through_ = 0;

  const Clock::duration lease_;
  mutable Mutex mutex_;
  Clock::time_point expiry_ ABSL_GUARDED_BY(mutex_);
  int calls_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Status closed_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard::server
