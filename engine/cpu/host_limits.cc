#include "engine/cpu/host_limits.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_split.h"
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

// A limit holds for the groups below it too. Folders that a container does not show are passed
// over.
void ForEachAncestor(const std::filesystem::path& hierarchy, std::filesystem::path group,
                     absl::FunctionRef<void(const std::filesystem::path&)> visit) {
  for (group = group.relative_path(); !group.empty(); group = group.parent_path())
    visit(hierarchy / group);
  visit(hierarchy);
}

}  // namespace

HostLimits ApplyCgroups(HostLimits limits, const std::filesystem::path& mount,
                        std::istream& memberships) {
  const auto version_2 = [&](const std::filesystem::path& group) {
    LowerCores(limits.cores, ReadNumber(group / "cpu.max"), ReadNumber(group / "cpu.max", 1));
    LowerMemory(limits.memory_bytes, ReadNumber(group / "memory.max"));
    // Above this the kernel throttles the process, almost to a halt.
    LowerMemory(limits.memory_bytes, ReadNumber(group / "memory.high"));
  };
  const auto version_1 = [&](const std::filesystem::path& group) {
    LowerCores(limits.cores, ReadNumber(group / "cpu.cfs_quota_us"),
               ReadNumber(group / "cpu.cfs_period_us"));
    LowerMemory(limits.memory_bytes, ReadNumber(group / "memory.limit_in_bytes"));
  };
  for (std::string line; std::getline(memberships, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() < 3) continue;
    if (fields[1].empty()) ForEachAncestor(mount, fields[2], version_2);
    for (const std::string_view controller : absl::StrSplit(fields[1], ',')) {
      if (controller == "cpu" || controller == "memory")
        ForEachAncestor(mount / controller, fields[2], version_1);
    }
  }
  return limits;
}

HostLimits DetectHostLimits() {
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(std::thread::hardware_concurrency());
  std::ifstream memberships("/proc/self/cgroup");
  return ApplyCgroups({.cores = std::max(cores, 1),
                       .memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)},
                      "/sys/fs/cgroup", memberships);
}

}  // namespace tensoryard::cpu
