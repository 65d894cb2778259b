#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/backend/device.h"
#include "engine/memory/streams.h"

namespace tensoryard {

// Bytes that lie on the host, on the accelerator or on both. The op that allocates a buffer fills
// it; after that it never changes, so a copy once made stays valid. Thread-safe.
class Buffer {
 public:
  static absl::StatusOr<std::shared_ptr<Buffer>> Allocate(std::int64_t bytes, Placement placement,
                                                          Streams& streams);

  Buffer(std::int64_t bytes, Placement placement, Block block);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  // Null while the bytes are only on the accelerator.
  std::byte* host_data() const { return host_data_.load(std::memory_order_acquire); }

  // The address for work that `streams` queues at `placement` from now on. Copies the bytes there
  // if this is their first use, and orders that work after whichever stream wrote them.
  absl::StatusOr<std::byte*> Acquire(Placement placement, Streams& streams);

 private:
  absl::Status OrderAfterWriter(Stream& stream);

  const std::int64_t bytes_;
  std::atomic<std::byte*> host_data_ = nullptr;

  std::mutex mutex_;
  Block host_;
  Block accelerator_;
  // The streams, besides its writer, that have read `accelerator_`.
  std::vector<Stream*> readers_;
};

}  // namespace tensoryard
