#include "engine/backend/device.h"

#include <algorithm>

#include "engine/core/byte_units.h"
#include "engine/core/status.h"

namespace tensoryard {

void BlockDeleter::operator()(std::byte* data) const {
  Device& device = stream->device();
  device.FreeBytes(data, bytes, *stream);
  device.budget_.Refund(bytes);
  owner->memory(device.placement_).Refund(bytes);
  if (device.allocation_log_) device.allocation_log_(*owner, -bytes);
}

void StreamReturner::operator()(Stream* stream) const {
  Device& device = stream->device();
  stream->Resume();
  stream->CancelWith(*stream);
  const MutexLock lock(device.streams_mutex_);
  device.idle_streams_.push_back(stream);
  device.stream_returned_.NotifyAll();
}

void Device::WaitUntilNoStreamIsLeased() {
  const MutexLock lock(streams_mutex_);
  while (idle_streams_.size() != streams_.size()) stream_returned_.Wait(streams_mutex_);
}

absl::StatusOr<StreamLease> Device::LeaseStream(Account& account) {
  const MutexLock lock(streams_mutex_);
  if (idle_streams_.empty()) {
    TY_ASSIGN_OR_RETURN(std::unique_ptr<Stream> stream, NewStream());
    idle_streams_.push_back(streams_.emplace_back(std::move(stream)).get());
  }
  StreamLease lease(idle_streams_.back());
  idle_streams_.pop_back();
  lease->account_ = &account;
  return lease;
}

absl::Status Device::Charge(Budget& budget, std::int64_t bytes, Stream& stream) {
  const Account* owner = &budget == &budget_ ? nullptr : &stream.account();
  const char* what = owner == nullptr ? "memory limit" : "memory quota";
  if (bytes > budget.limit()) {
    return ResourceExhausted("needs %s on %s, where the %s is %s", FormatBytes(bytes), name_, what,
                             FormatBytes(budget.limit()));
  }
  while (!budget.TryCharge(bytes)) {
    if (reclaim_ && reclaim_(stream, owner)) continue;
    return WithKind(
        ResourceExhausted("needs %s on %s, where %s of the %s %s is in use", FormatBytes(bytes),
                          name_, FormatBytes(budget.limit() - budget.room()),
                          FormatBytes(budget.limit()), what),
        owner == nullptr ? ErrorKind::kMemoryPressure : ErrorKind::kQuotaPressure);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::byte*> Device::AllocateCharged(std::int64_t bytes, Stream& stream) {
  TY_RETURN_IF_ERROR(Charge(budget_, bytes, stream));
  absl::StatusOr<std::byte*> data = AllocateBytes(bytes, stream);
  while (data.ok() && *data == nullptr && reclaim_ && reclaim_(stream, nullptr)) {
    data = AllocateBytes(bytes, stream);
  }
  if (data.ok() && *data != nullptr) return data;
  budget_.Refund(bytes);
  if (!data.ok()) return data;
  return WithKind(ResourceExhausted("needs %s, and %s is out of memory", FormatBytes(bytes), name_),
                  ErrorKind::kMemoryPressure);
}

absl::StatusOr<Block> Device::Allocate(std::int64_t bytes, Stream& stream) {
  bytes = RoundUp(std::max<std::int64_t>(bytes, 1), kBlockAlignment);
  // Fails at once, with nothing evicted for the quota's sake.
  if (bytes > budget_.limit()) return Charge(budget_, bytes, stream);
  Account& owner = stream.account();
  TY_RETURN_IF_ERROR(Charge(owner.memory(placement_), bytes, stream));
  const absl::StatusOr<std::byte*> data = AllocateCharged(bytes, stream);
  if (!data.ok()) {
    owner.memory(placement_).Refund(bytes);
    return data.status();
  }
  owner.memory(placement_).NotePeak();
  budget_.NotePeak();
  if (allocation_log_) allocation_log_(owner, bytes);
  return Block(*data, {.stream = &stream, .owner = &owner, .bytes = bytes});
}

}  // namespace tensoryard
