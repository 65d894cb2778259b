#include "engine/memory/buffer.h"

#include <algorithm>

#include "engine/core/status.h"

namespace tensoryard {
namespace {

// A buffer's second copy goes on the account that has its first, which for a shared name is not the
// reader's. This gives a block on that account, and the stream that it came from. It gives nothing
// where that account is the stream's own, or has no room, and the caller then allocates as usual.
std::pair<Block, StreamLease> AllocateForOwner(const Block& first, std::int64_t bytes,
                                               Stream& stream) {
  if (first == nullptr || first.get_deleter().owner == &stream.account()) return {};
  absl::StatusOr<StreamLease> lease = stream.device().LeaseStream(*first.get_deleter().owner);
  if (!lease.ok()) return {};
  absl::StatusOr<Block> block = stream.device().Allocate(bytes, **lease);
  if (!block.ok()) return {};
  return {*std::move(block), *std::move(lease)};
}

}  // namespace

absl::StatusOr<std::shared_ptr<Buffer>> Buffer::Allocate(std::int64_t bytes, Placement placement,
                                                         Streams& streams) {
  TY_ASSIGN_OR_RETURN(Stream * stream, streams.For(placement));
  TY_ASSIGN_OR_RETURN(Block block, stream->device().Allocate(bytes, *stream));
  auto buffer = std::make_shared<Buffer>(bytes);
  const MutexLock lock(buffer->mutex_);
  if (placement == Placement::kHost) {
    buffer->SetHost(std::move(block));
    return buffer;
  }
  buffer->SetAccelerator(std::move(block), *streams.residency());
  buffer->Pin(streams);
  buffer->doubts_ = streams.doubts();
  return buffer;
}

Buffer::~Buffer() { DropAccelerator(); }

void Buffer::SetHost(Block block) {
  host_ = std::move(block);
  host_data_.store(host_.get(), std::memory_order_release);
}

void Buffer::SetAccelerator(Block block, Residency& residency) {
  accelerator_ = std::move(block);
  if (bytes_ < Residency::kSmallestEvicted) return;
  residency_ = &residency;
  residency.order().PutLast({weak_from_this(), accelerator_.get_deleter().owner}, place_);
}

void Buffer::DropAccelerator() {
  // The block is freed in its writer's order, which must therefore follow every reader. A wait
  // fails only on a broken device, which runs nothing more.
  for (Stream* reader : readers_) accelerator_.get_deleter().stream->WaitFor(*reader).IgnoreError();
  readers_.clear();
  accelerator_.reset();
  if (residency_ != nullptr) std::exchange(residency_, nullptr)->order().Remove(place_);
}

void Buffer::Pin(Streams& streams) {
  if (residency_ == nullptr) return;
  std::erase_if(pins_,
                [&](const auto& pin) { return pin.expired() || pin.lock() == streams.Pin(); });
  pins_.push_back(streams.Pin());
  residency_->order().PutLast({weak_from_this(), accelerator_.get_deleter().owner}, place_);
}

absl::StatusOr<std::byte*> Buffer::Acquire(Placement placement, Streams& streams) {
  if (placement == Placement::kHost && host_data() != nullptr) return host_data();
  if (pager_ != nullptr) return absl::InternalError("a stored tensor was used before it was read");
  TY_ASSIGN_OR_RETURN(Stream * stream, streams.For(Placement::kAccelerator));
  const MutexLock lock(mutex_);
  if (doubts_ != nullptr && doubts_ != streams.doubts()) streams.doubts()->Inherit(*doubts_);
  if (placement == Placement::kHost) {
    TY_RETURN_IF_ERROR(Download(*stream, streams.host()));
    return host_data();
  }
  TY_RETURN_IF_ERROR(accelerator_ == nullptr ? Upload(*stream, streams) : AddReader(*stream));
  Pin(streams);
  return accelerator_.get();
}

bool Buffer::is_on_accelerator() {
  const MutexLock lock(mutex_);
  return accelerator_ != nullptr;
}

absl::Status Buffer::ResolveDoubts() {
  if (host_data() != nullptr) return absl::OkStatus();
  const MutexLock lock(mutex_);
  return doubts_ == nullptr ? absl::OkStatus() : doubts_->Resolve();
}

absl::Status Buffer::OrderAfterWriter(Streams& streams) {
  TY_ASSIGN_OR_RETURN(Stream * stream, streams.For(Placement::kAccelerator));
  // Whoever has the lock may be copying, and callers of this must not wait.
  if (!mutex_.try_lock()) return absl::OkStatus();
  const MutexLock lock(mutex_, std::adopt_lock);
  return accelerator_ != nullptr ? AddReader(*stream) : absl::OkStatus();
}

bool Buffer::ClaimForWriting(Placement placement, Streams& streams) {
  // This orders the owner's writes after the reads of those who have let go.
  const std::shared_ptr<Buffer> acquired = shared_from_this();
  const MutexLock lock(mutex_);
  if (pager_ != nullptr || lender_ != nullptr || interpretation_ != nullptr) return false;
  // The last holder of a shared name's memory may be a reader, on whose account it is not.
  const Block& block = placement == Placement::kHost ? host_ : accelerator_;
  if (block != nullptr && block.get_deleter().owner != &streams.host().account()) return false;
  if (placement == Placement::kHost) return accelerator_ == nullptr;
  Stream* const stream = streams.accelerator();
  if (host_ != nullptr || !AddReader(*stream).ok()) return false;
  for (Stream* reader : readers_) {
    if (reader != stream && !stream->WaitFor(*reader).ok()) return false;
  }
  readers_.clear();
  accelerator_.get_deleter().stream = stream;
  Pin(streams);
  if (doubts_ != nullptr && doubts_ != streams.doubts()) streams.doubts()->Inherit(*doubts_);
  doubts_ = streams.doubts();
  return true;
}

Block Buffer::TakeHostBlock() {
  const MutexLock lock(mutex_);
  host_data_ = nullptr;
  return std::move(host_);
}

void Buffer::KeepAsCache() {
  const MutexLock lock(mutex_);
  self_ = shared_from_this();
  doubts_.reset();
}

void Buffer::StopKeeping() {
  const MutexLock lock(mutex_);
  self_.reset();
}

std::shared_ptr<Buffer::Interpretation> Buffer::interpretation() {
  const MutexLock lock(mutex_);
  return interpretation_;
}

void Buffer::set_interpretation(std::shared_ptr<Interpretation> interpretation) {
  const MutexLock lock(mutex_);
  interpretation_.swap(interpretation);
}

absl::Status Buffer::AddReader(Stream& stream) {
  Stream* writer = accelerator_.get_deleter().stream;
  if (&stream == writer || std::ranges::find(readers_, &stream) != readers_.end()) {
    return absl::OkStatus();
  }
  TY_RETURN_IF_ERROR(stream.WaitFor(*writer));
  readers_.push_back(&stream);
  return absl::OkStatus();
}

absl::Status Buffer::Upload(Stream& stream, Streams& streams) {
  Block block;
  StreamLease owners;
  std::tie(block, owners) = AllocateForOwner(host_, bytes_, stream);
  Stream* copier = owners.get();
  if (block == nullptr) {
    TY_ASSIGN_OR_RETURN(copier, bytes_ <= kLargestInlineCopy ? &stream : streams.ForUploads());
    TY_ASSIGN_OR_RETURN(block, stream.device().Allocate(bytes_, *copier));
  }
  TY_RETURN_IF_ERROR(CountCopy(stream.account(), Direction::kHostToDevice, bytes_, *copier, [&] {
    return copier->CopyFromHost(block.get(), host_data(), bytes_);
  }));
  if (copier != &stream) TY_RETURN_IF_ERROR(stream.WaitFor(*copier));
  // If the copier stayed the writer, freeing the block would hold its next copy behind kernels.
  block.get_deleter().stream = &stream;
  SetAccelerator(std::move(block), *streams.residency());
  return absl::OkStatus();
}

absl::Status Buffer::Download(Stream& stream, Stream& host) {
  if (host_data() != nullptr) return absl::OkStatus();
  if (doubts_ != nullptr) TY_RETURN_IF_ERROR(doubts_->Resolve());
  Block block = AllocateForOwner(accelerator_, bytes_, host).first;
  if (block == nullptr) {
    TY_ASSIGN_OR_RETURN(block, host.device().Allocate(bytes_, host));
  }
  TY_RETURN_IF_ERROR(AddReader(stream));
  TY_RETURN_IF_ERROR(CountCopy(host.account(), Direction::kDeviceToHost, bytes_, stream, [&] {
    mutex_.AssumeHeld();
    return stream.CopyToHost(block.get(), accelerator_.get(), bytes_);
  }));
  SetHost(std::move(block));
  return absl::OkStatus();
}

bool Buffer::Evict(Stream& stream) {
  if (!mutex_.try_lock()) return false;
  const MutexLock lock(mutex_, std::adopt_lock);
  if (residency_ == nullptr || !std::ranges::all_of(pins_, &std::weak_ptr<void>::expired)) {
    return false;
  }
  BlockDeleter& block = accelerator_.get_deleter();
  const bool was_cache = std::exchange(self_, nullptr) != nullptr;
  // A cache that only the caller holds needs no copy: it goes when the caller lets go.
  const bool is_dropped = was_cache && weak_from_this().use_count() == 1;
  if (is_dropped && !AddReader(stream).ok()) return false;
  if (!is_dropped) {
    const absl::StatusOr<StreamLease> host = residency_->host().LeaseStream(*block.owner);
    if (!host.ok() || !Download(stream, **host).ok()) return false;
  }
  // The evicting stream takes the writer's place, so that its next allocation can reuse the block.
  readers_.push_back(std::exchange(block.stream, &stream));
  std::erase(readers_, &stream);
  if (!is_dropped) DropAccelerator();
  return true;
}

}  // namespace tensoryard
