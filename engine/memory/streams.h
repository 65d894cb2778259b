#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/backend/device.h"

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

 private:
  absl::StatusOr<Stream*> Leased(StreamLease& lease);

  const StreamLease host_;
  Residency* const residency_;
  StreamLease accelerator_;
  StreamLease uploads_;
  std::shared_ptr<void> pin_;
};

// Runs `copy`, which queues a copy of `bytes` on `stream`, and counts it in `account`.
absl::Status CountCopy(Account& account, Direction direction, std::int64_t bytes, Stream& stream,
                       absl::FunctionRef<absl::Status()> copy);

// Reads "cpu", "cuda" or "cuda:N" for a daemon with this accelerator, which may be null. An empty
// name means the accelerator if there is one.
absl::StatusOr<Placement> ParsePlacement(std::string_view name, const Device* accelerator);

}  // namespace tensoryard
