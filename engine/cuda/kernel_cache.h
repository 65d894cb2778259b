#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include "engine/core/mutex.h"
#include "engine/cuda/fused_args.h"
#include "engine/cuda/handles.h"

namespace tensoryard::cuda {

// The fused kernels that have been compiled for one GPU, shared by all of its streams. When the
// cache is full, the least recently used kernel is dropped.
class KernelCache {
 public:
  static constexpr std::size_t kCapacity = 256;

  explicit KernelCache(int architecture, std::size_t capacity = kCapacity)
      : architecture_(architecture), capacity_(capacity) {}

  // Queues a kernel that fused_plan.h named, compiling it first if needed. Only callers that want
  // the same kernel wait for one another.
  absl::Status Launch(cudaStream_t stream, const std::string& kernel, std::int64_t blocks,
                      const FusedArgs& args);

 private:
  struct Entry;

  std::shared_ptr<Entry> Find(const std::string& kernel);

  const int architecture_;
  const std::size_t capacity_;
  Mutex mutex_;
  std::uint64_t uses_ ABSL_GUARDED_BY(mutex_) = 0;
  std::unordered_map<std::string, std::shared_ptr<Entry>> entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard::cuda
