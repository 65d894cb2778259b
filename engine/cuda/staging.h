#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>

#include "absl/functional/function_ref.h"
#include "engine/core/mutex.h"
#include "engine/core/sizes.h"
#include "engine/cuda/handles.h"

namespace tensoryard::cuda {

// Copies between ordinary host memory and the GPU through a bounded pool of pinned buffers. Each
// copy alternates between two, so that memcpy overlaps DMA. Thread-safe.
class Staging {
 public:
  static constexpr std::int64_t kBufferBytes = 4 * kMiB;

  Staging();

  // Returns once `from` may be overwritten.
  absl::Status ToDevice(void* to, const void* from, std::int64_t bytes, cudaStream_t stream);
  // Returns once the bytes have arrived.
  absl::Status ToHost(void* to, const void* from, std::int64_t bytes, cudaStream_t stream);

 private:
  struct Buffer {
    // Allocates it, or waits for its last transfer.
    absl::Status MakeReady();

    Owned<void*, cudaFreeHost> memory;
    OwnedEvent transferred;
  };
  using Pair = std::array<Buffer, 2>;

  absl::Status WithPair(absl::FunctionRef<absl::Status(Pair&)> use);

  std::array<Pair, 8> pairs_;
  Mutex mutex_;
  Condition returned_;
  // The longest idle first, as its transfers are the likeliest to be over.
  std::deque<Pair*> idle_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard::cuda
