#include "engine/cpu/host_limits.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>

#include "engine/core/sizes.h"

namespace tensoryard::cpu {
namespace {

// Zero when the file is absent or says "max".
std::int64_t ReadNumber(const std::filesystem::path& file, int position = 0) {
  std::ifstream in(file);
  std::int64_t number = 0;
  for (int i = 0; i <= position; ++i) in >> number;
  return in ? number : 0;
}

void LowerCores(int& cores, std::int64_t quota, std::int64_t period) {
  if (quota <= 0 || period <= 0) return;
  cores = static_cast<int>(std::min<std::int64_t>(cores, CeilDiv(quota, period)));
}

void LowerMemory(std::int64_t& bytes, std::int64_t limit) {
  if (limit > 0) bytes = std::min(bytes, limit);
}

std::string OwnCgroup() {
  std::ifstream in("/proc/self/cgroup");
  for (std::string line; std::getline(in, line);) {
    if (line.starts_with("0::/")) return line.substr(4);
  }
  return "";
}

}  // namespace

HostLimits ApplyCgroup(HostLimits limits, const std::filesystem::path& mount,
                       std::filesystem::path group) {
  LowerCores(limits.cores, ReadNumber(mount / "cpu/cpu.cfs_quota_us"),
             ReadNumber(mount / "cpu/cpu.cfs_period_us"));
  LowerMemory(limits.memory_bytes, ReadNumber(mount / "memory/memory.limit_in_bytes"));
  for (;; group = group.parent_path()) {
    const std::filesystem::path cpu = mount / group / "cpu.max";
    LowerCores(limits.cores, ReadNumber(cpu), ReadNumber(cpu, 1));
    LowerMemory(limits.memory_bytes, ReadNumber(mount / group / "memory.max"));
    if (!group.has_relative_path()) return limits;
  }
}

HostLimits DetectHostLimits() {
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(std::thread::hardware_concurrency());
  return ApplyCgroup({.cores = std::max(cores, 1),
                      .memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)},
                     "/sys/fs/cgroup", OwnCgroup());
}

}  // namespace tensoryard::cpu
