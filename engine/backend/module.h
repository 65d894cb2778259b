#pragma once

// The boundary between the daemon and a back end that it loads at run time.

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "engine/backend/device.h"

namespace tensoryard {

// Raise this whenever Device, Stream or a kernel's arguments change. A new elementwise function or
// Reduction is such a change.
inline constexpr int kModuleVersion = 19;

// The entry point of a loadable back end.
struct DeviceModule {
  int version;  // Stays first, so that any daemon can read it.
  // A `memory_limit` of zero takes most of what is free.
  absl::StatusOr<std::unique_ptr<Device>> (*open)(int ordinal, std::int64_t memory_limit);
};

// A module's one export: `extern "C" const DeviceModule tensoryard_device_module`.
inline constexpr const char* kModuleSymbol = "tensoryard_device_module";

// Opens a GPU through the CUDA module, which lies in ../lib from the running program.
absl::StatusOr<std::unique_ptr<Device>> OpenCudaDevice(int ordinal, std::int64_t memory_limit);

}  // namespace tensoryard
