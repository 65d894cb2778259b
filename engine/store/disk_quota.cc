#include "engine/store/disk_quota.h"

#include <algorithm>

#include "engine/core/byte_units.h"
#include "engine/core/status.h"

namespace tensoryard {

std::int64_t DiskQuota::BytesOf(const NameInfo& info) {
  // No disk holds a name of this size, and a group of them cannot overflow the sum.
  constexpr std::int64_t kMostCounted = std::int64_t{1} << 49;
  const std::int64_t bytes = std::clamp<std::int64_t>(info.type.byte_size(), 1, kMostCounted);
  return RoundUp(bytes, kPageBytes) + info.attrs_bytes();
}

absl::Status DiskQuota::Take(std::int64_t growth, std::string_view name) {
  const std::int64_t quota = limit();
  // One snapshot of everything, as a backup holds, must not stop the writers.
  if (const std::int64_t kept = *lingering_; kept / 2 > quota) {
    return WithKind(
        ResourceExhausted("cannot change %s: snapshots keep %s of old versions on disk, "
                          "over twice the %s disk quota; drop some",
                          Quoted(name), FormatBytes(kept), FormatBytes(quota)),
        ErrorKind::kStorage);
  }
  if (growth <= 0) return absl::OkStatus();
  std::int64_t before = used();
  while (growth <= quota - before) {
    if (used_.compare_exchange_weak(before, before + growth)) return absl::OkStatus();
  }
  return WithKind(
      ResourceExhausted("cannot change %s: it needs %s more, and %s of the %s disk quota is in use",
                        Quoted(name), FormatBytes(growth), FormatBytes(before), FormatBytes(quota)),
      ErrorKind::kStorage);
}

}  // namespace tensoryard
