#pragma once

#include <cstdint>
#include <deque>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "engine/core/mutex.h"
#include "tensoryard/v1/session.pb.h"

namespace tensoryard::server {

// The responses that a session has sent, until its client acknowledges them, so that a new stream
// can send again what a broken one lost. Thread-safe.
class ReplyLog {
 public:
  using Response = std::shared_ptr<const v1::RunResponse>;

  // The one that follows `number`. Past the last, that is a new one if `collect` finds any replies
  // for it, and otherwise null.
  absl::StatusOr<Response> After(std::uint64_t number,
                                 absl::FunctionRef<absl::Status(v1::RunResponse&)> collect);
  // Drops those up to `number`.
  void Forget(std::uint64_t number);

 private:
  void DropOldest() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Mutex mutex_;
  std::deque<std::pair<Response, std::size_t>> kept_ ABSL_GUARDED_BY(mutex_);  // With their sizes.
  std::uint64_t dropped_ ABSL_GUARDED_BY(mutex_) = 0;
  std::size_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tensoryard::server
