#include "engine/store/upkeep.h"

#include <chrono>
#include <future>

#include "engine/store/compaction.h"
#include "engine/store/data_directory.h"

namespace tensoryard {
namespace {

// Gives up after a while, so that one long change holds up neither other names nor a shutdown.
bool AwaitLocks(NameLocks::Claim& claim, const std::vector<std::string>& names) {
  std::promise<void> promise;
  const std::future<void> granted = promise.get_future();
  return claim.Join(names, [promise = std::move(promise)]() mutable { promise.set_value(); }) ||
         granted.wait_for(std::chrono::seconds(1)) == std::future_status::ready;
}

}  // namespace

absl::StatusOr<bool> Upkeep::Step(Streams& streams) {
  TY_ASSIGN_OR_RETURN(const bool more_have_expired, DeleteExpired(streams));
  if (due_.empty()) {
    due_ = names_.TakeChangedNames();
    due_.merge(unfinished_);
  }
  while (!due_.empty()) {
    auto name = due_.extract(due_.begin());
    const absl::StatusOr<bool> compacted = Compact(name.value(), streams.host());
    // A damaged file is passed over the next time.
    if (absl::IsDataLoss(compacted.status())) unfinished_.insert(name.value());
    if (!compacted.ok()) return WithContext("compact " + Quoted(name.value()), compacted.status());
    if (!*compacted) continue;
    unfinished_.insert(std::move(name));
    return true;
  }
  return more_have_expired || !unfinished_.empty();
}

absl::StatusOr<bool> Upkeep::DeleteExpired(Streams& streams) {
  const std::vector<std::string> expired = names_.ExpiredNames(kMaxGroupNames);
  NameLocks::Claim claim(names_.locks());
  if (expired.empty() || !AwaitLocks(claim, expired)) return false;
  TY_ASSIGN_OR_RETURN(const std::vector<std::string> deleted,
                      names_.DeleteExpired(expired, streams));
  for (const std::string& name : deleted) on_expiry_(name);
  return expired.size() == kMaxGroupNames;
}

absl::StatusOr<bool> Upkeep::Compact(const std::string& name, Stream& host) {
  // This holds no version, which would keep the name's writers from working in place.
  const auto find_extents = [&] {
    const std::optional<Stored> stored = names_.Find(name);
    return stored ? ExtentsToCompact(stored->rows->on_disk()->rows) : std::vector<Extent>();
  };
  const std::vector<Extent> originals = find_extents();
  if (originals.empty()) return false;
  // Writers go on while the bytes are copied.
  TY_ASSIGN_OR_RETURN(const Extent copy, names_.directory()->Copy(originals, host));
  NameLocks::Claim claim(names_.locks());
  if (!AwaitLocks(claim, {name})) return false;
  const std::optional<Stored> stored = names_.Find(name);
  if (!stored) return false;
  Contents::OnDisk on_disk = *stored->rows->on_disk();
  const DiskRows before = std::exchange(on_disk.rows, WithCopy(on_disk.rows, originals, copy));
  TY_RETURN_IF_ERROR(
      names_.directory()->Replace(before, on_disk.rows, names_.disk_quota().lingering()));
  stored->rows->set_on_disk(std::move(on_disk));
  return true;
}

}  // namespace tensoryard
