#include "engine/backend/device.h"

#include <algorithm>
#include <utility>

#include "engine/core/byte_units.h"
#include "engine/core/status.h"

namespace tensoryard {

void BlockDeleter::operator()(std::byte* data) const {
  Device& device = stream->device();
  device.FreeBytes(data, bytes, *stream);
  device.GiveBack(bytes, *owner);
  device.NoteAllocation(-bytes, *owner);
}

Charge::Charge(Block block)
    : device_(&block.get_deleter().stream->device()),
      owner_(block.get_deleter().owner),
      bytes_(block.get_deleter().bytes) {
  std::ignore = block.release();
}

Charge& Charge::operator+=(Charge&& other) {
  if (other.device_ == nullptr) return *this;
  device_ = other.device_;
  owner_ = other.owner_;
  bytes_ += std::exchange(other.bytes_, 0);
  return *this;
}

void Charge::Refund(std::int64_t bytes) {
  if (bytes == 0) return;
  bytes_ -= bytes;
  device_->GiveBack(bytes, *owner_);
  device_->NoteAllocation(-bytes, *owner_);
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

absl::Status Device::TakeFrom(Budget& budget, std::int64_t bytes, Stream& stream) {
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

absl::Status Device::Take(std::int64_t bytes, Stream& stream) {
  // Fails at once, with nothing evicted for the quota's sake.
  if (bytes > budget_.limit()) return TakeFrom(budget_, bytes, stream);
  Budget& quota = stream.account().memory(placement_);
  TY_RETURN_IF_ERROR(TakeFrom(quota, bytes, stream));
  absl::Status taken = TakeFrom(budget_, bytes, stream);
  if (!taken.ok()) quota.Refund(bytes);
  return taken;
}

void Device::GiveBack(std::int64_t bytes, Account& owner) {
  budget_.Refund(bytes);
  owner.memory(placement_).Refund(bytes);
}

void Device::NoteAllocation(std::int64_t bytes, Account& owner) {
  if (bytes > 0) {
    owner.memory(placement_).NotePeak();
    budget_.NotePeak();
  }
  if (allocation_log_) allocation_log_(owner, bytes);
}

absl::StatusOr<Block> Device::Allocate(std::int64_t bytes, Stream& stream) {
  bytes = RoundUp(std::max<std::int64_t>(bytes, 1), kBlockAlignment);
  TY_RETURN_IF_ERROR(Take(bytes, stream));
  absl::StatusOr<std::byte*> data = AllocateBytes(bytes, stream);
  while (data.ok() && *data == nullptr && reclaim_ && reclaim_(stream, nullptr)) {
    data = AllocateBytes(bytes, stream);
  }
  Account& owner = stream.account();
  if (data.ok() && *data != nullptr) {
    NoteAllocation(bytes, owner);
    return Block(*data, {.stream = &stream, .owner = &owner, .bytes = bytes});
  }
  GiveBack(bytes, owner);
  if (!data.ok()) return data.status();
  return WithKind(ResourceExhausted("needs %s, and %s is out of memory", FormatBytes(bytes), name_),
                  ErrorKind::kMemoryPressure);
}

absl::StatusOr<Charge> Device::Reserve(std::int64_t bytes, Stream& stream) {
  TY_RETURN_IF_ERROR(Take(bytes, stream));
  // The pool cannot lend its idle blocks for this, so they must make way.
  if (CachedBytes() > budget_.room()) ReleaseIdleMemory();
  NoteAllocation(bytes, stream.account());
  Charge charge;
  charge.device_ = this;
  charge.owner_ = &stream.account();
  charge.bytes_ = bytes;
  return charge;
}

}  // namespace tensoryard
