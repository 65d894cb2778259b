#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>

#include "absl/functional/function_ref.h"
#include "engine/backend/stream.h"
#include "engine/core/mutex.h"
#include "engine/core/sizes.h"
#include "engine/cuda/handles.h"

namespace tensoryard::cuda {

// Copies between ordinary host memory and the GPU through a bounded pool of pinned buffers. Each
// copy alternates between two, so that memcpy overlaps DMA. Thread-safe.
class Staging {
 public:
  static constexpr std::int64_t kBufferBytes = 4 * kMiB;

  struct Transfer {
    void* to;
    const void* from;
    std::int64_t bytes;
    cudaStream_t stream;
    Stream& host;  // The host's stream, whose cores share the copying to and from pinned memory.
  };

  Staging();

  // Returns once `from` may be overwritten.
  absl::Status ToDevice(const Transfer& transfer);
  // Returns once the bytes have arrived.
  absl::Status ToHost(const Transfer& transfer);

 private:
  struct Buffer {
    // Allocates the buffer, or waits for its last transfer to finish.
    absl::Status MakeReady();
    bool IsReady() const;

    Owned<void*, cudaFreeHost> memory;
    OwnedEvent transferred;
  };
  using Pair = std::array<Buffer, 2>;

  absl::Status WithPair(absl::FunctionRef<absl::Status(Pair&)> use);

  std::array<Pair, 8> pairs_;
  Mutex mutex_;
  Condition returned_;
  // The longest idle pair comes first, as its transfers are the likeliest to be over.
  std::deque<Pair*> idle_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard::cuda
