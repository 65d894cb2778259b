#include "engine/backend/module.h"

#include <dlfcn.h>

#include <filesystem>

#include "engine/core/status.h"

namespace tensoryard {

absl::StatusOr<std::unique_ptr<Device>> OpenCudaDevice(int ordinal, std::int64_t memory_limit) {
  // Asked first, to spare a machine without a GPU the loading of cuBLAS.
  if (dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL) == nullptr) {
    return FailedPrecondition("there is no NVIDIA driver (libcuda.so.1)");
  }
  std::error_code ignored;
  const std::filesystem::path path =
      std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path().parent_path() /
      "lib/libtensoryard_cuda.so";
  if (!std::filesystem::exists(path, ignored)) {
    return FailedPrecondition("this build has no CUDA module (%s)", path.string());
  }
  // Never closed: the CUDA runtime does not survive being unloaded.
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    return FailedPrecondition(
        "cannot load the CUDA module (%s); it needs CUDA 13's cuBLAS and cuSOLVER, installed or on "
        "LD_LIBRARY_PATH",
        dlerror());
  }
  const auto* module = static_cast<const DeviceModule*>(dlsym(library, kModuleSymbol));
  if (module == nullptr || module->version != kModuleVersion) {
    return FailedPrecondition("%s belongs to another version of tensoryard", path.string());
  }
  return module->open(ordinal, memory_limit);
}

}  // namespace tensoryard
