#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "engine/backend/device.h"

namespace tensoryard::cpu {

absl::StatusOr<std::unique_ptr<Device>> OpenCpuDevice(int cores, std::int64_t memory_limit);

}  // namespace tensoryard::cpu
