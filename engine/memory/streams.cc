#include "engine/memory/streams.h"

#include "absl/strings/str_join.h"
#include "engine/core/status.h"
#include "engine/memory/residency.h"

namespace tensoryard {

const Device* Streams::accelerator_device() const {
  return residency_ == nullptr ? nullptr : &residency_->accelerator();
}

const std::shared_ptr<void>& Streams::Pin() {
  if (pin_ == nullptr) pin_ = std::make_shared<char>();
  return pin_;
}

const std::shared_ptr<Doubts>& Streams::doubts() {
  if (doubts_ == nullptr) doubts_ = std::make_shared<Doubts>();
  return doubts_;
}

void Streams::LeaveOp() {
  if (accelerator_->has_open_checks()) {
    std::promise<absl::Status> promise;
    Verdict verdict = std::make_shared<std::shared_future<absl::Status>>(promise.get_future());
    accelerator_->WhenChecked(
        [promise = std::move(promise), hear = hear_,
         ops = absl::StrJoin(running_ops_, ": ")](absl::Status found) mutable {
          if (!found.ok()) found = WithContext(ops, found);
          if (!found.ok() && hear) hear(found);
          promise.set_value(std::move(found));
        });
    doubts()->Add(std::move(verdict));
  }
  running_ops_.pop_back();
}

void Streams::EndStep() {
  Unpin();
  doubts_.reset();
}

absl::StatusOr<Stream*> Streams::Leased(StreamLease& lease) {
  if (lease == nullptr) {
    TY_ASSIGN_OR_RETURN(lease, residency_->accelerator().LeaseStream(host_->account()));
    lease->CancelWith(*host_);
  }
  return lease.get();
}

absl::Status CountCopy(Account& account, Direction direction, std::int64_t bytes, Stream& stream,
                       absl::FunctionRef<absl::Status()> copy) {
  Account::Copies& copies = account.copies(direction);
  const auto add = [&copies](std::chrono::nanoseconds time) { copies.nanoseconds += time.count(); };
  // Timing a small copy on the accelerator would cost more than it does, so the host's clock
  // serves.
  TY_RETURN_IF_ERROR(bytes < kMiB ? stream.Stream::Timed(copy, add) : stream.Timed(copy, add));
  copies.bytes += bytes;
  return absl::OkStatus();
}

absl::StatusOr<Placement> ParsePlacement(std::string_view name, const Device* accelerator) {
  if (name == "cpu") return Placement::kHost;
  if (accelerator == nullptr) {
    if (name.empty()) return Placement::kHost;
    return InvalidArgument("this server has no device %s, only cpu", Quoted(name));
  }
  const std::string_view full = accelerator->name();
  if (name.empty() || name == full || name == full.substr(0, full.find(':'))) {
    return Placement::kAccelerator;
  }
  return InvalidArgument("this server has no device %s, only cpu and %s", Quoted(name), full);
}

}  // namespace tensoryard
