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

// One session's streams on each device. One thread at a time uses it, but any may call host().
class Streams {
 public:
  // `residency` is the accelerator's, and null where there is none.
  Streams(StreamLease host, Residency* residency) : host_(std::move(host)), residency_(residency) {}

  Stream& host() const { return *host_; }
  // Null until something has run on the accelerator.
  Stream* accelerator() const { return accelerator_.get(); }

  absl::StatusOr<Stream*> For(Placement placement) {
    return placement == Placement::kHost ? host_.get() : Leased(accelerator_);
  }
  // Returns a second stream on the accelerator, so that uploads can overlap the first one's
  // kernels.
  absl::StatusOr<Stream*> ForUploads() { return Leased(uploads_); }

  Residency* residency() const { return residency_; }
  const Device* accelerator_device() const;

  // Returns a token that acquired buffers watch. They are not evicted from the accelerator until
  // Unpin drops the token.
  const std::shared_ptr<void>& Pin();
  // Call this once the kernels that use the acquired buffers have been queued.
  void Unpin() { pin_.reset(); }

  // The index checks that the running step's results depend on. The buffers that it fills share
  // them.
  const std::shared_ptr<Doubts>& doubts();
  // Waits for the checks in doubts(), and returns the first error.
  absl::Status ResolveDoubts() const { return doubts_ ? doubts_->Resolve() : absl::OkStatus(); }
  // Call these two around an op on the accelerator. LeaveOp adds the op's open checks to doubts().
  void EnterOp(std::string_view name) { running_ops_.push_back(name); }
  void LeaveOp();
  void EndStep();
  // `hear` is called with each index check that fails, on any thread, before anyone else learns of
  // it.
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
