// Run-time compilation, by the host's compiler: an image is the path of a shared library.

#include "engine/cuda/compiler.h"

#include <dlfcn.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <filesystem>
#include <fstream>

#include "absl/strings/str_format.h"
#include "engine/cuda/fused_args.h"
#include "engine/cuda/launch.h"
#include "tests/simulated_cuda/internals.h"

namespace {
std::atomic<bool> compiler_is_held = false;
}  // namespace

void tensoryard::simulated_cuda::HoldCompiler(bool held) {
  compiler_is_held = held;
  compiler_is_held.notify_all();
}

absl::StatusOr<std::string> tensoryard::cuda::CompileFusedKernel(const std::string& kernel,
                                                                 int /*architecture*/) {
  compiler_is_held.wait(true);
  simulated_cuda::CountCall("compile");
  std::string folder = std::filesystem::temp_directory_path() / "ty-kernel-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return absl::ErrnoToStatus(errno, folder);
  const std::string source = folder + "/kernel.cc";
  std::string library = folder + "/kernel.so";
  std::ofstream(source) << absl::StrFormat(R"(
    using namespace tensoryard::cuda::fused;
    using Chosen = %s;
    extern "C" void %s(const Chosen::Args& args, long block) {
      Chosen::Shared shared;
      memset(&shared, 0xff, sizeof(shared));
      Chosen::Run(args, block, shared);
    })",
                                           kernel, kFusedEntryPoint);
  const auto command =
      std::to_array<const char*>({TY_KERNEL_COMPILER, "-include", TY_KERNEL_HEADER, "-shared",
                                  source.c_str(), "-o", library.c_str(), nullptr});
  pid_t child = 0;
  int status = posix_spawn(&child, command[0], nullptr, nullptr,
                           const_cast<char* const*>(command.data()), environ);
  if (status == 0) waitpid(child, &status, 0);
  if (status == 0) return library;
  std::filesystem::remove_all(folder);
  return absl::InternalError("could not compile " + kernel);
}

// NOLINTBEGIN(readability-identifier-naming): CUDA's headers fix these names.

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* code,
                                cudaJitOption* /*jitOptions*/, void** /*jitOptionsValues*/,
                                unsigned /*numJitOptions*/, cudaLibraryOption* /*libraryOptions*/,
                                void** /*libraryOptionValues*/, unsigned /*numLibraryOptions*/) {
  const std::filesystem::path path = static_cast<const char*>(code);
  *library = static_cast<cudaLibrary_t>(dlopen(path.c_str(), RTLD_NOW));
  std::filesystem::remove_all(path.parent_path());
  return *library == nullptr ? cudaErrorInvalidKernelImage : cudaSuccess;
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t* pKernel, cudaLibrary_t library, const char* name) {
  *pKernel = static_cast<cudaKernel_t>(dlsym(library, name));
  return *pKernel == nullptr ? cudaErrorSymbolNotFound : cudaSuccess;
}

// A kernel that is still queued then crashes.
cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
  return dlclose(library) == 0 ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaLaunchKernel(const void* func, dim3 gridDim, dim3 blockDim, void** args,
                             size_t /*sharedMem*/, cudaStream_t stream) {
  namespace cuda = tensoryard::cuda;
  if (blockDim.x != cuda::kBlockThreads) return cudaErrorInvalidConfiguration;
  const auto run =
      reinterpret_cast<void (*)(const cuda::FusedArgs&, std::int64_t)>(const_cast<void*>(func));
  return cuda::LaunchOnHost(
      stream, gridDim.x, [run, copy = *static_cast<cuda::FusedArgs*>(args[0])](std::int64_t block) {
        run(copy, block);
      });
}

// NOLINTEND(readability-identifier-naming)
