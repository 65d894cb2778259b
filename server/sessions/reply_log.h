#pragma once

#include <cstdint>
#include <deque>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "engine/core/mutex.h"
#include "tensoryard/v1/session.pb.h"

namespace tensoryard::server {

// Keeps the responses that a session has sent until its client acknowledges them, so that a new Run
// call can send again what a broken one lost. Thread-safe.
class ReplyLog {
 public:
  using Response = std::shared_ptr<const v1::RunResponse>;

  // Returns the response after `number`. If there is none yet, it makes one from the replies that
  // `collect` finds, or returns null if there are none.
  absl::StatusOr<Response> After(std::uint64_t number,
                                 absl::FunctionRef<absl::Status(v1::RunResponse&)> collect);
  // Drops the responses up to `number`.
  void Forget(std::uint64_t number);

 private:
  void DropOldest() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Mutex mutex_;
  // The unacknowledged responses, with their sizes.
  std::deque<std::pair<Response, std::size_t>> kept_ ABSL_GUARDED_BY(mutex_);
  std::uint64_t dropped_ ABSL_GUARDED_BY(mutex_) = 0;
  std::size_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tensoryard::server
