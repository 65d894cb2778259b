#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/backend/device.h"

namespace tensoryard {

// Where a tensor's ops run. An op with any operand on the accelerator runs there.
enum class Placement : std::uint8_t { kHost, kAccelerator };

// One session's stream on each device. Used by one thread at a time, but for host() and Cancel.
class Streams {
 public:
  // `accelerator` may be null.
  Streams(StreamLease host, Device* accelerator)
      : host_(std::move(host)), accelerator_device_(accelerator) {}

  Stream& host() const { return *host_; }
  // Null until something has run there.
  Stream* accelerator() const { return accelerator_.get(); }

  absl::StatusOr<Stream*> For(Placement placement) {
    if (placement == Placement::kHost) return host_.get();
    if (accelerator_ == nullptr) {
      absl::StatusOr<StreamLease> lease = accelerator_device_->LeaseStream();
      if (!lease.ok()) return lease.status();
      accelerator_ = *std::move(lease);
    }
    return accelerator_.get();
  }

  const Device* accelerator_device() const { return accelerator_device_; }

  // Work already queued on an accelerator runs to its end.
  void Cancel() { host_->Cancel(); }

 private:
  const StreamLease host_;
  Device* const accelerator_device_;
  StreamLease accelerator_;
};

// Reads "cpu", "cuda" or "cuda:N" for a daemon with this accelerator, which may be null. An empty
// name means the accelerator if there is one.
absl::StatusOr<Placement> ParsePlacement(std::string_view name, const Device* accelerator);

}  // namespace tensoryard
