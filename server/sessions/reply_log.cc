#include "server/sessions/reply_log.h"

#include "engine/core/sizes.h"
#include "engine/core/status.h"

namespace tensoryard::server {
namespace {

// More than can be under way to a client: its flow-control window, and a message at each end.
constexpr std::size_t kMostKeptBytes = 12 * kMiB;
constexpr std::size_t kMostKeptResponses = 16384;

}  // namespace

absl::StatusOr<ReplyLog::Response> ReplyLog::After(
    std::uint64_t number, absl::FunctionRef<absl::Status(v1::RunResponse&)> collect) {
  const MutexLock lock(mutex_);
  const std::uint64_t last = dropped_ + kept_.size();
  if (number < dropped_ || number > last) {
    return FailedPrecondition("cannot go on after response %d, only after %d to %d", number,
                              dropped_, last);
  }
  if (number < last) return kept_[number - dropped_].first;
  v1::RunResponse response;
  TY_RETURN_IF_ERROR(collect(response));
  if (response.replies().empty()) return nullptr;
  response.set_number(last + 1);
  while (bytes_ > kMostKeptBytes || kept_.size() >= kMostKeptResponses) DropOldest();
  const std::size_t bytes = response.ByteSizeLong();
  bytes_ += bytes;
  return kept_.emplace_back(std::make_shared<v1::RunResponse>(std::move(response)), bytes).first;
}

void ReplyLog::Forget(std::uint64_t number) {
  const MutexLock lock(mutex_);
  while (dropped_ < number && !kept_.empty()) DropOldest();
}

void ReplyLog::DropOldest() {
  bytes_ -= kept_.front().second;
  kept_.pop_front();
  ++dropped_;
}

}  // namespace tensoryard::server
