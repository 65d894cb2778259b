#include "engine/backend/device.h"

#include <algorithm>

#include "engine/core/byte_units.h"
#include "engine/core/status.h"

namespace tensoryard {

void BlockDeleter::operator()(std::byte* data) const {
  Device& device = stream->device();
  device.FreeBytes(data, bytes, *stream);
  device.budget_.Refund(bytes);
}

void StreamReturner::operator()(Stream* stream) const {
  Device& device = stream->device();
  stream->Resume();
  const std::scoped_lock lock(device.streams_mutex_);
  device.idle_streams_.push_back(stream);
  device.stream_returned_.notify_all();
}

void Device::WaitUntilNoStreamIsLeased() {
  std::unique_lock lock(streams_mutex_);
  stream_returned_.wait(lock, [&] { return idle_streams_.size() == streams_.size(); });
}

absl::StatusOr<StreamLease> Device::LeaseStream() {
  const std::scoped_lock lock(streams_mutex_);
  if (idle_streams_.empty()) {
    TY_ASSIGN_OR_RETURN(std::unique_ptr<Stream> stream, NewStream());
    return StreamLease(streams_.emplace_back(std::move(stream)).get());
  }
  StreamLease lease(idle_streams_.back());
  idle_streams_.pop_back();
  return lease;
}

absl::StatusOr<Block> Device::Allocate(std::int64_t bytes, Stream& stream) {
  if (bytes > budget_.limit()) {
    return ResourceExhausted("needs %s on %s, whose memory limit is %s", FormatBytes(bytes), name_,
                             FormatBytes(budget_.limit()));
  }
  const std::int64_t charged = RoundUp(std::max<std::int64_t>(bytes, 1), kBlockAlignment);
  if (!budget_.TryCharge(charged)) {
    return WithKind(ResourceExhausted("needs %s on %s, where %s of the %s memory limit is in use",
                                      FormatBytes(bytes), name_, FormatBytes(budget_.used()),
                                      FormatBytes(budget_.limit())),
                    ErrorKind::kMemoryPressure);
  }
  const absl::StatusOr<std::byte*> data = AllocateBytes(charged, stream);
  if (data.ok() && *data != nullptr) return Block(*data, {.stream = &stream, .bytes = charged});
  budget_.Refund(charged);
  if (!data.ok()) return data.status();
  return WithKind(ResourceExhausted("needs %s, and %s is out of memory", FormatBytes(bytes), name_),
                  ErrorKind::kMemoryPressure);
}

}  // namespace tensoryard
