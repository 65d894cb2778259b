#include "engine/store/name_store.h"

#include <algorithm>

#include "engine/core/byte_units.h"
#include "engine/core/status.h"
#include "engine/store/data_directory.h"

namespace tensoryard {
namespace {

bool HasExpired(const NameInfo& info) {
  return info.expires_at && *info.expires_at <= WallClock::now();
}

}  // namespace

class NameStore::Watch {
 public:
  explicit Watch(NameStore& store) : store_(store) {}
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch() {
    const MutexLock lock(store_.mutex_);
    if (filed) store_.watches_.erase(*filed);
  }

  std::vector<Wanted> wanted;
  absl::AnyInvocable<void()> ready;
  std::optional<Watches::iterator> filed;

 private:
  NameStore& store_;
};

NameStore::NameStore(Account& tenant, DataDirectory* directory, bool has_accelerator)
    : tenant_(tenant), directory_(directory) {
  if (directory == nullptr) return;
  SavedNames saved = directory->TakeSaved(tenant.name());
  const MutexLock lock(mutex_);
  retired_version_ = saved.retired_version;
  for (auto& [info, rows] : saved.names) {
    if (!has_accelerator) info.placement = Placement::kHost;
    auto contents = std::make_shared<Contents>(tenant, info.type.byte_size(),
                                               OnDisk(info.name, std::move(rows)));
    if (!contents->is_small()) changed_.insert(info.name);
    disk_quota_.Add(DiskQuota::BytesOf(info));
    Insert({std::move(info), std::move(contents)});
  }
}

absl::StatusOr<std::vector<NameInfo>> NameStore::Update(std::span<const Change> changes,
                                                        std::span<const Tensor> operands,
                                                        Streams& streams) {
  if (changes[0].kind == Change::Kind::kDeleteAll) return DeleteAll(changes[0].name, streams);
  // A rename makes two edits. The old names' come last, so that the others are in the same order
  // as the changes.
  std::vector<Edit> edits;
  std::vector<Edit> old_names;
  for (const Change& change : changes) {
    if (change.kind == Change::Kind::kRename) {
      TY_ASSIGN_OR_RETURN(std::tie(old_names.emplace_back(), edits.emplace_back()),
                          PlanRename(change, Find(change.name)));
      continue;
    }
    const std::size_t count = (change.takes_values() ? 1 : 0) + (change.takes_rows() ? 1 : 0);
    TY_ASSIGN_OR_RETURN(edits.emplace_back(), PlanEdit(change, operands.first(count),
                                                       Find(change.name), is_durable(), streams));
    operands = operands.subspan(count);
  }
  std::ranges::move(old_names, std::back_inserter(edits));
  TY_RETURN_IF_ERROR(Commit(edits, streams));
  std::vector<NameInfo> infos(changes.size());
  for (std::size_t i = 0; i < infos.size(); ++i) infos[i] = std::move(edits[i].info);
  return infos;
}

absl::StatusOr<std::vector<NameInfo>> NameStore::DeleteAll(std::string_view prefix,
                                                           Streams& streams) {
  std::vector<Edit> edits;
  ForEachLive({&prefix, 1}, "", [&](const Stored& stored) {
    edits.push_back({.info = stored.info, .deletes = true});
    return true;
  });
  TY_RETURN_IF_ERROR(Commit(edits, streams));
  return std::vector{NameInfo{.deleted_names = std::ssize(edits)}};
}

absl::StatusOr<std::vector<std::string>> NameStore::DeleteExpired(
    std::span<const std::string> names, Streams& streams) {
  std::vector<Edit> edits;
  std::vector<std::string> deleted;
  MutexLock lock(mutex_);
  for (const std::string& name : names) {
    const auto found = entries_.find(name);
    if (found == entries_.end() || !HasExpired(found->second.info)) continue;
    edits.push_back({.info = found->second.info, .deletes = true});
    deleted.push_back(name);
  }
  lock.unlock();
  TY_RETURN_IF_ERROR(Commit(edits, streams));
  return deleted;
}

absl::Status NameStore::WriteToDisk(std::span<Edit> edits, std::int64_t growth,
                                    const Executor& host) {
  // A delete must work however full the tenant is.
  const auto written = std::ranges::find(edits, false, &Edit::deletes);
  if (written != edits.end()) TY_RETURN_IF_ERROR(disk_quota_.Take(growth, written->info.name));
  absl::Status status = directory_->Commit(tenant_.name(), edits, disk_quota_.lingering(), host);
  // Growth is counted before the write, and room is given back only after it.
  if (status.ok() && growth < 0) disk_quota_.Add(growth);
  if (!status.ok() && growth > 0) disk_quota_.Add(-growth);
  return status;
}

absl::Status NameStore::Commit(std::span<Edit> edits, Streams& streams) {
  if (edits.empty()) return absl::OkStatus();
  TY_ASSIGN_OR_RETURN(const Executor host, Executor::Create(streams, Placement::kHost));
  TY_ASSIGN_OR_RETURN(const std::int64_t growth, Stamp(edits));
  if (is_durable()) TY_RETURN_IF_ERROR(WriteToDisk(edits, growth, host));

  // Nothing can fail from here on.
  std::vector<std::shared_ptr<Contents>> rows(edits.size());
  std::ranges::transform(edits, rows.begin(), [&](Edit& edit) { return RowsAfter(edit); });
  std::vector<std::optional<Stored>> replaced;
  replaced.reserve(edits.size());
  Callbacks due;
  MutexLock lock(mutex_);
  for (std::size_t i = 0; i < edits.size(); ++i) {
    NameInfo& info = edits[i].info;
    replaced.push_back(Extract(info.name));
    if (edits[i].deletes) {
      retired_version_ = std::max(retired_version_, info.version);
      continue;
    }
    info.in_memory = rows[i]->is_in_memory();
    Insert({info, rows[i]});
    if (is_durable() && !edits[i].whole) changed_.insert(info.name);
  }
  for (const Edit& edit : edits) Wake(edit.info.name, due);
  lock.unlock();

  // With the old versions gone, the new ones can often take their places in memory.
  replaced.clear();
  for (Edit& edit : edits) edit = {.info = std::move(edit.info)};
  for (auto& ready : due) ready();
  for (std::size_t i = 0; i < edits.size(); ++i) {
    if (rows[i] != nullptr) rows[i]->Tidy(host, edits[i].info.type);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::int64_t> NameStore::Stamp(std::span<Edit> edits) {
  const auto now = WallClock::now();
  const MutexLock lock(mutex_);
  auto count = static_cast<std::int64_t>(entries_.size());
  std::int64_t attrs_bytes = attrs_bytes_;
  std::int64_t growth = 0;
  for (Edit& edit : edits) {
    const auto found = entries_.find(edit.info.name);
    const bool exists = found != entries_.end();
    if (exists) edit.old_disk = found->second.rows->on_disk();
    count += (edit.deletes ? 0 : 1) - (exists ? 1 : 0);
    attrs_bytes += (edit.deletes ? 0 : edit.info.attrs_bytes()) -
                   (exists ? found->second.info.attrs_bytes() : 0);
    growth += (edit.deletes ? 0 : DiskQuota::BytesOf(edit.info)) -
              (exists ? DiskQuota::BytesOf(found->second.info) : 0);
    if (edit.deletes) continue;
    // A name that is renamed brings its own version along.
    edit.info.version =
        std::max(edit.info.version, exists ? found->second.info.version : retired_version_) + 1;
    edit.info.stored_at = now;
    if (edit.ttl_seconds) {
      edit.info.expires_at = now + std::chrono::duration_cast<WallClock::duration>(
                                       std::chrono::duration<double>(*edit.ttl_seconds));
    }
  }
  if (std::cmp_greater(count, std::max(kMaxNames, entries_.size()))) {
    return ResourceExhausted("cannot store %s: the limit of %d names is reached",
                             Quoted(edits[0].info.name), kMaxNames);
  }
  if (attrs_bytes > std::max(kMaxTotalAttrsBytes, attrs_bytes_)) {
    return ResourceExhausted("cannot store %s: the attrs of all names may take %s together",
                             Quoted(edits[0].info.name), FormatBytes(kMaxTotalAttrsBytes));
  }
  return growth;
}

std::optional<Contents::OnDisk> NameStore::OnDisk(const std::string& name, DiskRows rows) const {
  if (!is_durable()) return std::nullopt;
  return Contents::OnDisk{std::move(rows), name, &directory_->eviction_order()};
}

std::shared_ptr<Contents> NameStore::RowsAfter(Edit& edit) const {
  if (edit.deletes) return nullptr;
  std::optional<Contents::OnDisk> on_disk = OnDisk(edit.info.name, std::move(edit.new_disk));
  if (edit.shared != nullptr) {
    if (on_disk) edit.shared->set_on_disk(*std::move(on_disk));
    return edit.shared;
  }
  auto rows = std::make_shared<Contents>(tenant_, edit.info.type.byte_size(), std::move(on_disk));
  if (edit.whole && !edit.whole->is_paged()) rows->Hold(*edit.whole);
  if (edit.memory_splices) rows->Follow(*edit.patched, *edit.memory_splices);
  if (edit.patched != nullptr) rows->InheritFrom(*edit.patched, edit.replacements);
  return rows;
}

void NameStore::Insert(Stored stored) {
  bytes_ += stored.info.type.byte_size();
  attrs_bytes_ += stored.info.attrs_bytes();
  std::string name = stored.info.name;
  const auto& [key, entry] = *entries_.emplace(std::move(name), std::move(stored)).first;
  if (entry.info.expires_at) expiries_.emplace(*entry.info.expires_at, key);
}

std::optional<Stored> NameStore::Extract(const std::string& name) {
  auto node = entries_.extract(name);
  if (node.empty()) return std::nullopt;
  const NameInfo& info = node.mapped().info;
  bytes_ -= info.type.byte_size();
  attrs_bytes_ -= info.attrs_bytes();
  if (info.expires_at) expiries_.erase({*info.expires_at, name});
  return std::move(node.mapped());
}

const Stored* NameStore::Live(std::string_view name) const {
  const auto found = entries_.find(name);
  return found == entries_.end() || HasExpired(found->second.info) ? nullptr : &found->second;
}

std::optional<Stored> NameStore::Find(std::string_view name) const {
  const MutexLock lock(mutex_);
  const Stored* found = Live(name);
  return found == nullptr ? std::nullopt : std::optional(*found);
}

std::vector<Stored> NameStore::FindAll(std::span<const Wanted> wanted) const {
  std::vector<Stored> snapshots(wanted.size());
  const MutexLock lock(mutex_);
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (const Stored* found = Live(wanted[i].name)) snapshots[i] = *found;
  }
  return snapshots;
}

void NameStore::ForEachLive(std::span<const std::string_view> prefixes, std::string_view after,
                            absl::FunctionRef<bool(const Stored&)> visit) const {
  const MutexLock lock(mutex_);
  for (const std::string_view prefix : prefixes) {
    auto entry = after < prefix ? entries_.lower_bound(prefix) : entries_.upper_bound(after);
    for (; entry != entries_.end() && entry->first.starts_with(prefix); ++entry) {
      if (!HasExpired(entry->second.info) && !visit(entry->second)) return;
    }
  }
}

std::shared_ptr<NameStore::Watch> NameStore::WhenNewer(std::vector<Wanted> wanted,
                                                       absl::AnyInvocable<void()> ready) {
  auto watch = std::make_shared<Watch>(*this);
  watch->wanted = std::move(wanted);
  watch->ready = std::move(ready);
  Callbacks due;
  MutexLock lock(mutex_);
  File(*watch, due);
  lock.unlock();
  for (auto& callback : due) callback();
  return watch;
}

void NameStore::File(Watch& watch, Callbacks& due) {
  const auto missing = std::ranges::find_if(watch.wanted, [&](const Wanted& each) {
    mutex_.AssumeHeld();
    const Stored* found = Live(each.name);
    return found == nullptr || found->info.version <= each.after;
  });
  watch.filed.reset();
  if (missing == watch.wanted.end()) return due.push_back(std::exchange(watch.ready, nullptr));
  watch.filed = watches_.emplace(missing->name, &watch);
}

void NameStore::Wake(const std::string& name, Callbacks& due) {
  std::vector<Watch*> woken;
  for (auto [at, end] = watches_.equal_range(name); at != end; at = watches_.erase(at))
    woken.push_back(at->second);
  for (Watch* watch : woken) File(*watch, due);
}

std::size_t NameStore::size() const {
  const MutexLock lock(mutex_);
  return entries_.size();
}

std::int64_t NameStore::bytes() const {
  const MutexLock lock(mutex_);
  return static_cast<std::int64_t>(bytes_);
}

std::vector<std::string> NameStore::ExpiredNames(std::size_t limit) const {
  const auto now = WallClock::now();
  std::vector<std::string> names;
  const MutexLock lock(mutex_);
  for (const auto& [time, name] : expiries_) {
    if (time > now || names.size() == limit) break;
    names.emplace_back(name);
  }
  return names;
}

std::set<std::string> NameStore::TakeChangedNames() {
  const MutexLock lock(mutex_);
  return std::exchange(changed_, {});
}

}  // namespace tensoryard
