#include "engine/memory/buffer.h"

#include <algorithm>

#include "engine/core/status.h"

namespace tensoryard {

absl::StatusOr<std::shared_ptr<Buffer>> Buffer::Allocate(std::int64_t bytes, Placement placement,
                                                         Streams& streams) {
  TY_ASSIGN_OR_RETURN(Stream * stream, streams.For(placement));
  TY_ASSIGN_OR_RETURN(Block block, stream->device().Allocate(bytes, *stream));
  return std::make_shared<Buffer>(bytes, placement, std::move(block));
}

Buffer::Buffer(std::int64_t bytes, Placement placement, Block block) : bytes_(bytes) {
  (placement == Placement::kHost ? host_ : accelerator_) = std::move(block);
  host_data_.store(host_.get(), std::memory_order_release);
}

Buffer::~Buffer() {
  // The block is freed in its writer's order, which must therefore follow every reader. A wait
  // fails only on a broken device, which runs nothing more.
  for (Stream* reader : readers_) accelerator_.get_deleter().stream->WaitFor(*reader).IgnoreError();
}

absl::StatusOr<std::byte*> Buffer::Acquire(Placement placement, Streams& streams) {
  if (placement == Placement::kHost && host_data() != nullptr) return host_data();
  TY_ASSIGN_OR_RETURN(Stream * stream, streams.For(Placement::kAccelerator));

  const std::scoped_lock lock(mutex_);
  if (accelerator_ == nullptr) {
    TY_ASSIGN_OR_RETURN(Block block, stream->device().Allocate(bytes_, *stream));
    TY_RETURN_IF_ERROR(stream->CopyFromHost(block.get(), host_.get(), bytes_));
    accelerator_ = std::move(block);
  }
  TY_RETURN_IF_ERROR(OrderAfterWriter(*stream));
  if (placement == Placement::kAccelerator) return accelerator_.get();

  if (host_ == nullptr) {
    TY_ASSIGN_OR_RETURN(Block block, streams.host().device().Allocate(bytes_, streams.host()));
    TY_RETURN_IF_ERROR(stream->CopyToHost(block.get(), accelerator_.get(), bytes_));
    host_ = std::move(block);
    host_data_.store(host_.get(), std::memory_order_release);
  }
  return host_.get();
}

absl::Status Buffer::OrderAfterWriter(Stream& stream) {
  Stream* writer = accelerator_.get_deleter().stream;
  if (&stream == writer || std::ranges::find(readers_, &stream) != readers_.end()) {
    return absl::OkStatus();
  }
  TY_RETURN_IF_ERROR(stream.WaitFor(*writer));
  readers_.push_back(&stream);
  return absl::OkStatus();
}

}  // namespace tensoryard
