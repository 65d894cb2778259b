#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/backend/device.h"
#include "engine/memory/doubts.h"

namespace tensoryard {

class Residency;

// One session's streams on each device. Used by one thread at a time, but for host().
class Streams {
 public:
  // `residency` is the accelerator's, and null where there is none.
  Streams(StreamLease host, Residency* residency) : host_(std::move(host)), residency_(residency) {}

  Stream& host() const { return *host_; }
  // Null until something has run there.
  Stream* accelerator() const { return accelerator_.get(); }

  absl::StatusOr<Stream*> For(Placement placement) {
    return placement == Placement::kHost ? host_.get() : Leased(accelerator_);
  }
  // A second stream on the accelerator, on which copies to it overlap the kernels of the first.
  absl::StatusOr<Stream*> ForUploads() { return Leased(uploads_); }

  Residency* residency() const { return residency_; }
  const Device* accelerator_device() const;

  // While this lasts, the buffers that were acquired through these streams stay on the accelerator.
  const std::shared_ptr<void>& Pin();
  // Once the kernels that use them are queued.
  void Unpin() { pin_.reset(); }

  // What the results of the running step depend on. The buffers that it fills share them.
  const std::shared_ptr<Doubts>& doubts();
  // Waits for those checks, and gives the first error.
  absl::Status ResolveDoubts() const { return doubts_ ? doubts_->Resolve() : absl::OkStatus(); }
  // These two enclose an op on the accelerator. The checks that it queued join the step's doubts.
  void EnterOp(std::string_view name) { running_ops_.push_back(name); }
  void LeaveOp();
  void EndStep();
  // `hear` is told of each check that fails, on any thread, before anyone else can know of it.
  void OnLateError(std::function<void(const absl::Status&)> hear) { hear_ = std::move(hear); }

 private:
  absl::StatusOr<Stream*> Leased(StreamLease& lease);

  const StreamLease host_;
  Residency* const residency_;
  StreamLease accelerator_;
  StreamLease uploads_;
  std::shared_ptr<void> pin_;
  std::shared_ptr<Doubts> doubts_;
  std::vector<std::string_view> running_ops_;
  std::function<void(const absl::Status&)> hear_;
};

// Runs `copy`, which queues a copy of `bytes` on `stream`, and counts it in `account`.
absl::Status CountCopy(Account& account, Direction direction, std::int64_t bytes, Stream& stream,
                       absl::FunctionRef<absl::Status()> copy);

// Reads "cpu", "cuda" or "cuda:N" for a daemon with this accelerator, which may be null. An empty
// name means the accelerator if there is one.
absl::StatusOr<Placement> ParsePlacement(std::string_view name, const Device* accelerator);

}  // namespace tensoryard
