#include "engine/cuda/cufft_library.h"

#include <dlfcn.h>

#include <optional>
#include <string>

namespace tensoryard::cuda {

const Cufft* LoadCufft() {
  static const std::optional<Cufft> loaded = []() -> std::optional<Cufft> {
    const std::string name = "libcufft.so." + std::to_string(CUFFT_VER_MAJOR);
    void* library = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    const auto find = [&]<typename Function>(Function& function, const char* symbol) {
      function = reinterpret_cast<Function>(dlsym(library, symbol));
      return function != nullptr;
    };
    Cufft cufft{};
    const bool is_whole =
        library != nullptr && find(cufft.create, "cufftCreate") &&
        find(cufft.destroy, "cufftDestroy") &&
        find(cufft.set_auto_allocation, "cufftSetAutoAllocation") &&
        find(cufft.set_stream, "cufftSetStream") && find(cufft.set_work_area, "cufftSetWorkArea") &&
        find(cufft.make_plan, "cufftXtMakePlanMany") && find(cufft.execute, "cufftXtExec");
    return is_whole ? std::optional(cufft) : std::nullopt;
  }();
  return loaded ? &*loaded : nullptr;
}

}  // namespace tensoryard::cuda
