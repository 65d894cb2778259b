#pragma once

#include <cstdint>
#include <filesystem>

namespace tensoryard::cpu {

struct HostLimits {
  int cores;
  std::int64_t memory_bytes;
};

// What this process may use: the machine's cores and memory, less its affinity and cgroup limits.
HostLimits DetectHostLimits();

// Lowers `limits` to those of the cgroup (v2 or v1) at `group` below `mount`, and of its ancestors.
HostLimits ApplyCgroup(HostLimits limits, const std::filesystem::path& mount,
                       std::filesystem::path group);

}  // namespace tensoryard::cpu
