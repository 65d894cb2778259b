#pragma once

#include <cstdint>
#include <filesystem>
#include <istream>

namespace tensoryard::cpu {

struct HostLimits {
  int cores;
  std::int64_t memory_bytes;
};

// Returns the cores and the memory that this process may use, given its affinity and cgroup limits.
HostLimits DetectHostLimits();

// Lowers `limits` to those of some cgroups (v2 or v1) below `mount`, and of their ancestors.
// `memberships` lists them as /proc/self/cgroup does.
HostLimits ApplyCgroups(HostLimits limits, const std::filesystem::path& mount,
                        std::istream& memberships);

}  // namespace tensoryard::cpu
