#include "engine/cuda/kernel_cache.h"

#include <algorithm>

#include "engine/cuda/compiler.h"

namespace tensoryard::cuda {

void UnloadOnceIdle(cudaLibrary_t library) {
  // Any stream may still have its kernel queued.
  cudaDeviceSynchronize();
  cudaLibraryUnload(library);
}

struct KernelCache::Entry {
  // A failure is not remembered: it may have been for want of memory.
  absl::Status Load(const std::string& type, int architecture) {
    const std::scoped_lock lock(mutex);
    if (kernel != nullptr) return absl::OkStatus();
    if (library == nullptr) {
      TY_ASSIGN_OR_RETURN(image, CompileFusedKernel(type, architecture));
      TY_RETURN_IF_ERROR(Ensure(library, cudaLibraryLoadData, image.data(), nullptr, nullptr, 0U,
                                nullptr, nullptr, 0U));
    }
    return Check(cudaLibraryGetKernel(&kernel, library.get(), kFusedEntryPoint));
  }

  std::uint64_t last_use = 0;  // Under the cache's mutex.
  std::mutex mutex;
  std::string image;
  Owned<cudaLibrary_t, UnloadOnceIdle> library;
  cudaKernel_t kernel = nullptr;
};

std::shared_ptr<KernelCache::Entry> KernelCache::Find(const std::string& kernel) {
  std::shared_ptr<Entry> evicted;  // Unloading waits, so it comes after the lock is released.
  const std::scoped_lock lock(mutex_);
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
                                 std::int64_t threads, const ElementwiseArgs& args) {
  constexpr unsigned kBlockThreads = 256;
  const std::shared_ptr<Entry> entry = Find(kernel);
  TY_RETURN_IF_ERROR(entry->Load(kernel, architecture_));
  std::array<void*, 2> arguments = {&threads, const_cast<ElementwiseArgs*>(&args)};
  return Check(cudaLaunchKernel(entry->kernel,
                                dim3(static_cast<unsigned>(CeilDiv(threads, kBlockThreads))),
                                dim3(kBlockThreads), arguments.data(), 0, stream));
}

}  // namespace tensoryard::cuda
