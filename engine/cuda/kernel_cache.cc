#include "engine/cuda/kernel_cache.h"

#include <algorithm>

#include "engine/core/mutex.h"
#include "engine/cuda/compiler.h"

namespace tensoryard::cuda {

void UnloadOnceIdle(cudaLibrary_t library) {
  // Any stream may still have its kernel queued.
  cudaDeviceSynchronize();
  cudaLibraryUnload(library);
}

struct KernelCache::Entry {
  // A failure is not remembered: it may have been for want of memory.
  absl::StatusOr<cudaKernel_t> Load(const std::string& type, int architecture) {
    const MutexLock lock(mutex);
    if (kernel != nullptr) return kernel;
    if (library == nullptr) {
      TY_ASSIGN_OR_RETURN(image, CompileFusedKernel(type, architecture));
      TY_RETURN_IF_ERROR(Ensure(library, cudaLibraryLoadData, image.data(), nullptr, nullptr, 0U,
                                nullptr, nullptr, 0U));
    }
    TY_RETURN_IF_ERROR(Check(cudaLibraryGetKernel(&kernel, library.get(), kFusedEntryPoint)));
    return kernel;
  }

  std::uint64_t last_use = 0;  // Under the cache's mutex.
  Mutex mutex;
  std::string image ABSL_GUARDED_BY(mutex);
  Owned<cudaLibrary_t, UnloadOnceIdle> library ABSL_GUARDED_BY(mutex);
  cudaKernel_t kernel ABSL_GUARDED_BY(mutex) = nullptr;
};

std::shared_ptr<KernelCache::Entry> KernelCache::Find(const std::string& kernel) {
  std::shared_ptr<Entry> evicted;  // Unloading waits, so it comes after the lock is released.
  const MutexLock lock(mutex_);
  if (entries_.size() == capacity_ && !entries_.contains(kernel)) {
    const auto oldest = std::ranges::min_element(
        entries_, {}, [](const auto& named) { return named.second->last_use; });
    evicted = std::move(oldest->second);
    entries_.erase(oldest);
  }
  std::shared_ptr<Entry>& entry = entries_[kernel];
  if (entry == nullptr) entry = std::make_shared<Entry>();
  entry->last_use = ++uses_;
  return entry;
}

absl::Status KernelCache::Launch(cudaStream_t stream, const std::string& kernel,
                                 std::int64_t blocks, const FusedArgs& args) {
  const std::shared_ptr<Entry> entry = Find(kernel);
  TY_ASSIGN_OR_RETURN(cudaKernel_t loaded, entry->Load(kernel, architecture_));
  void* argument = const_cast<FusedArgs*>(&args);
  return Check(cudaLaunchKernel(loaded, dim3(static_cast<unsigned>(blocks)), dim3(kBlockThreads),
                                &argument, 0, stream));
}

}  // namespace tensoryard::cuda
