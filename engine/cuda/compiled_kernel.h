#pragma once

#include <atomic>
#include <string>

#include "engine/core/mutex.h"
#include "engine/cuda/fused_args.h"
#include "engine/cuda/handles.h"

namespace tensoryard::cuda {

// Waits for the GPU first, since any stream may still have the library's kernel queued.
void UnloadOnceIdle(cudaLibrary_t library);

// One kernel that is compiled at run time. Thread-safe.
class CompiledKernel {
 public:
  CompiledKernel(std::string name, int architecture)
      : name_(std::move(name)), architecture_(architecture) {}

  // Compiles and loads it, unless that is done. A failure is not remembered: it may have been for
  // want of memory.
  absl::Status Load();
  bool is_loaded() const { return kernel_ != nullptr; }
  // It must be loaded.
  absl::Status Launch(cudaStream_t stream, std::int64_t blocks, const FusedArgs& args) const;

 private:
  const std::string name_;
  const int architecture_;
  Mutex mutex_;
  std::string image_ ABSL_GUARDED_BY(mutex_);
  Owned<cudaLibrary_t, UnloadOnceIdle> library_ ABSL_GUARDED_BY(mutex_);
  std::atomic<cudaKernel_t> kernel_ = nullptr;
};

}  // namespace tensoryard::cuda
