#include "engine/cuda/compiled_kernel.h"

#include "engine/cuda/compiler.h"

namespace tensoryard::cuda {

void UnloadOnceIdle(cudaLibrary_t library) {
  cudaDeviceSynchronize();
  cudaLibraryUnload(library);
}

absl::Status CompiledKernel::Load() {
  if (is_loaded()) return absl::OkStatus();
  const MutexLock lock(mutex_);
  if (library_ == nullptr) {
    TY_ASSIGN_OR_RETURN(image_, CompileFusedKernel(name_, architecture_));
    TY_RETURN_IF_ERROR(Ensure(library_, cudaLibraryLoadData, image_.data(), nullptr, nullptr, 0U,
                              nullptr, nullptr, 0U));
  }
  cudaKernel_t kernel = nullptr;
  TY_RETURN_IF_ERROR(Check(cudaLibraryGetKernel(&kernel, library_.get(), kFusedEntryPoint)));
  kernel_ = kernel;
  return absl::OkStatus();
}

absl::Status CompiledKernel::Launch(cudaStream_t stream, std::int64_t blocks,
                                    const FusedArgs& args) const {
  void* argument = const_cast<FusedArgs*>(&args);
  return Check(cudaLaunchKernel(kernel_.load(), dim3(static_cast<unsigned>(blocks)),
                                dim3(kBlockThreads), &argument, 0, stream));
}

}  // namespace tensoryard::cuda
