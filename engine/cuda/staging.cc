#include "engine/cuda/staging.h"

#include <algorithm>
#include <cstring>

namespace tensoryard::cuda {

namespace {

// One core copies at a fraction of the speed of the bus.
absl::Status CopyOnCores(Stream& host, void* to, const void* from, std::int64_t bytes) {
  constexpr std::int64_t kPiece = 512 * kKiB;
  return host.ForEach(CeilDiv(bytes, kPiece), [&](std::int64_t i) {
    std::memcpy(static_cast<std::byte*>(to) + (i * kPiece),
                static_cast<const std::byte*>(from) + (i * kPiece),
                std::min(kPiece, bytes - (i * kPiece)));
  });
}

}  // namespace

Staging::Staging() {
  for (Pair& pair : pairs_) idle_.push_back(&pair);
}

absl::Status Staging::Buffer::MakeReady() {
  TY_RETURN_IF_ERROR(Ensure(memory, AllocatePinned, kBufferBytes));
  return transferred == nullptr ? absl::OkStatus() : Check(cudaEventSynchronize(transferred.get()));
}

bool Staging::Buffer::IsReady() const {
  return transferred == nullptr || cudaEventQuery(transferred.get()) != cudaErrorNotReady;
}

absl::Status Staging::WithPair(absl::FunctionRef<absl::Status(Pair&)> use) {
  MutexLock lock(mutex_);
  while (idle_.empty()) returned_.Wait(mutex_);
  // Another pair's last transfer may be queued behind a stranger's work.
  auto chosen = std::ranges::find_if(
      idle_, [](const Pair* each) { return std::ranges::all_of(*each, &Buffer::IsReady); });
  if (chosen == idle_.end()) chosen = idle_.begin();
  Pair* pair = *chosen;
  idle_.erase(chosen);
  lock.unlock();
  absl::Status status = use(*pair);
  lock.lock();
  idle_.push_back(pair);
  returned_.NotifyOne();
  return status;
}

absl::Status Staging::ToDevice(const Transfer& transfer) {
  const auto& [to, from, bytes, stream, host] = transfer;
  return WithPair([&](Pair& pair) {
    for (std::int64_t done = 0; done < bytes; done += kBufferBytes) {
      Buffer& buffer = pair[done / kBufferBytes % 2];
      const std::int64_t length = std::min(kBufferBytes, bytes - done);
      TY_RETURN_IF_ERROR(buffer.MakeReady());
      TY_RETURN_IF_ERROR(CopyOnCores(host, buffer.memory.get(),
                                     static_cast<const std::byte*>(from) + done, length));
      TY_RETURN_IF_ERROR(
          Check(cudaMemcpyAsync(static_cast<std::byte*>(to) + done, buffer.memory.get(), length,
                                cudaMemcpyHostToDevice, stream)));
      TY_RETURN_IF_ERROR(Record(buffer.transferred, stream));
    }
    return absl::OkStatus();
  });
}

absl::Status Staging::ToHost(const Transfer& transfer) {
  const auto& [to, from, bytes, stream, host] = transfer;
  return WithPair([&](Pair& pair) {
    const auto buffer_at = [&](std::int64_t offset) -> Buffer& {
      return pair[offset / kBufferBytes % 2];
    };
    const auto length_at = [&](std::int64_t offset) {
      return std::min(kBufferBytes, bytes - offset);
    };
    const auto request = [&](std::int64_t offset) {
      if (offset >= bytes) return absl::OkStatus();
      Buffer& buffer = buffer_at(offset);
      TY_RETURN_IF_ERROR(buffer.MakeReady());
      TY_RETURN_IF_ERROR(
          Check(cudaMemcpyAsync(buffer.memory.get(), static_cast<const std::byte*>(from) + offset,
                                length_at(offset), cudaMemcpyDeviceToHost, stream)));
      return Record(buffer.transferred, stream);
    };
    TY_RETURN_IF_ERROR(request(0));
    for (std::int64_t done = 0; done < bytes; done += kBufferBytes) {
      TY_RETURN_IF_ERROR(request(done + kBufferBytes));
      TY_RETURN_IF_ERROR(buffer_at(done).MakeReady());
      TY_RETURN_IF_ERROR(CopyOnCores(host, static_cast<std::byte*>(to) + done,
                                     buffer_at(done).memory.get(), length_at(done)));
    }
    return absl::OkStatus();
  });
}

}  // namespace tensoryard::cuda
