#include "engine/runtime/upload.h"

#include "engine/core/status.h"

namespace tensoryard {

absl::Status Upload::Health() const {
  return value_->ready() ? value_->get().status() : memory_->get().status();
}

absl::StatusOr<std::byte*> Upload::Claim(std::int64_t bytes) {
  TY_RETURN_IF_ERROR(Health());
  if (bytes > type_.byte_size() - received_) {
    return InvalidArgument("the upload is too long: %v takes %d bytes, and %d have come", type_,
                           type_.byte_size(), received_ + bytes);
  }
  return memory_->get()->host_data() + std::exchange(received_, received_ + bytes);
}

absl::Status Upload::Finish() {
  TY_RETURN_IF_ERROR(Health());
  if (received_ != type_.byte_size()) {
    return InvalidArgument("the upload is too short: %v takes %d bytes, and %d came", type_,
                           type_.byte_size(), received_);
  }
  value_->Set(memory_->get()->PlacedOn(placement_));
  return value_->get().status();
}

}  // namespace tensoryard
