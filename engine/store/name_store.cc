#include "engine/store/name_store.h"

#include <algorithm>

#include "engine/core/byte_units.h"
#include "engine/core/status.h"
#include "engine/store/data_directory.h"

namespace tensoryard {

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

namespace {

absl::Status BringToHost(const Edit& edit, Streams& streams) {
  if (!edit.added) return absl::OkStatus();
  // Only a broadcast can be this large, and it could never be read back.
  const std::int64_t limit = streams.host().device().budget().limit();
  if (edit.added->byte_size() > limit) {
    return ResourceExhausted("%s needs %s, and the memory limit is %s", Quoted(edit.info.name),
                             FormatBytes(edit.added->byte_size()), FormatBytes(limit));
  }
  return edit.added->Acquire(Placement::kHost, streams).status();
}

}  // namespace

NameStore::NameStore(std::string tenant, DataDirectory* directory, bool has_accelerator)
    : tenant_(std::move(tenant)), directory_(directory) {
  if (directory == nullptr) return;
  SavedNames saved = directory->TakeSaved(tenant_);
  retired_version_ = saved.retired_version;
  for (Existing& name : saved.names) {
    if (!has_accelerator) name.info.placement = Placement::kHost;
    bytes_ += name.info.type.byte_size();
    Entry& entry = entries_[name.info.name];
    static_cast<Existing&>(entry) = std::move(name);
  }
}

absl::StatusOr<std::vector<NameInfo>> NameStore::Update(std::span<const Change> changes,
                                                        std::span<const Tensor> operands,
                                                        Streams& streams) {
  std::vector<Edit> edits(changes.size());
  const Tensor* next_operand = operands.data();
  for (std::size_t i = 0; i < changes.size(); ++i) {
    const Tensor* operand = changes[i].kind == Change::Kind::kDelete ? nullptr : next_operand++;
    TY_ASSIGN_OR_RETURN(edits[i], PlanEdit(changes[i], operand, Find(changes[i]), streams));
    if (is_durable()) TY_RETURN_IF_ERROR(BringToHost(edits[i], streams));
  }
  TY_RETURN_IF_ERROR(Stamp(edits));
  if (is_durable()) TY_RETURN_IF_ERROR(directory_->Commit(tenant_, edits, streams.host()));

  // Their memory is freed after the lock is.
  std::vector<Contents> replaced(edits.size());
  std::vector<NameInfo> infos;
  Callbacks due;
  MutexLock lock(mutex_);
  for (std::size_t i = 0; i < edits.size(); ++i) Apply(edits[i], replaced[i]);
  for (const Edit& edit : edits) {
    infos.push_back(edit.info);
    std::vector<Watch*> woken;
    for (auto [at, end] = watches_.equal_range(edit.info.name); at != end; at = watches_.erase(at))
      woken.push_back(at->second);
    for (Watch* watch : woken) File(*watch, due);
  }
  lock.unlock();
  for (auto& ready : due) ready();
  return infos;
}

std::optional<Existing> NameStore::Find(const Change& change) {
  const MutexLock lock(mutex_);
  const auto found = entries_.find(change.name);
  if (found == entries_.end()) return std::nullopt;
  const Entry& entry = found->second;
  if (change.kind == Change::Kind::kAccumulate) return entry;
  return Existing{entry.info,
                  change.kind == Change::Kind::kAppend ? entry.rows.LastChunk() : Contents()};
}

absl::Status NameStore::Stamp(std::span<Edit> edits) {
  const auto now = std::chrono::system_clock::now();
  const MutexLock lock(mutex_);
  std::size_t count = entries_.size();
  for (Edit& edit : edits) {
    const auto found = entries_.find(edit.info.name);
    if (found == entries_.end() && ++count > kMaxNames) {
      return ResourceExhausted("cannot store %s: the limit of %d names is reached",
                               Quoted(edit.info.name), kMaxNames);
    }
    if (found != entries_.end() && is_durable()) {
      edit.cut = found->second.rows.PlanCut(edit.first_kept, edit.end_kept);
    }
    if (edit.deletes) continue;
    edit.info.version =
        (found == entries_.end() ? retired_version_ : found->second.info.version) + 1;
    edit.info.stored_at = now;
  }
  return absl::OkStatus();
}

void NameStore::Apply(Edit& edit, Contents& replaced) {
  const auto [place, is_new] = entries_.try_emplace(edit.info.name);
  Entry& entry = place->second;
  // Broadcasts can make the sum absurd, so it is left to wrap.
  std::int64_t* const sum = &bytes_;
  const auto count = [sum](std::int64_t change) { __builtin_add_overflow(*sum, change, sum); };
  if (!is_new) count(-entry.info.type.byte_size());
  if (edit.first_kept == edit.end_kept) {
    std::swap(entry.rows, replaced);
  } else {
    entry.rows.Keep(edit.first_kept, edit.end_kept);
  }
  if (edit.added) {
    entry.rows.Add({.rows = RowCount(edit.added->type()), .file = edit.file}, edit.added);
  }
  NoteUse(entry);
  if (edit.deletes) {
    retired_version_ = std::max(retired_version_, entry.info.version);
    entries_.erase(place);
    return;
  }
  edit.info.in_memory = entry.rows.is_in_memory();
  entry.info = edit.info;
  count(entry.info.type.byte_size());
}

void NameStore::NoteUse(Entry& entry) {
  if (entry.use) use_order_.erase(*entry.use);
  entry.use.reset();
  if (is_durable() && entry.rows.has_rows_in_memory()) {
    entry.use = use_order_.emplace(use_order_.end(), &entry, Clock::now());
  }
}

absl::StatusOr<std::vector<Existing>> NameStore::Snapshot(std::span<const Wanted> wanted) {
  std::vector<Existing> snapshots;
  const MutexLock lock(mutex_);
  for (const auto& [name, after] : wanted) {
    const auto found = entries_.find(name);
    if (found == entries_.end()) return NoSuchName(name);
    Entry& entry = found->second;
    if (entry.info.version <= after) {
      return absl::DeadlineExceededError(
          absl::StrFormat("%s is at version %d, which is not newer than %d", Quoted(name),
                          entry.info.version, after));
    }
    entry.rows.Revive();
    NoteUse(entry);
    snapshots.push_back(entry);
  }
  return snapshots;
}

absl::StatusOr<NamedTensor> NameStore::Load(Existing snapshot, Streams& streams) {
  const NameInfo& info = snapshot.info;
  const bool was_joined = snapshot.rows.is_joined();
  absl::StatusOr<Tensor> joined = snapshot.rows.Join(info, streams);
  if (!joined.ok()) return WithContext("load " + Quoted(info.name), joined.status());
  if (!was_joined) {
    const MutexLock lock(mutex_);
    const auto found = entries_.find(info.name);
    if (found != entries_.end() && found->second.info.version == info.version) {
      found->second.rows.Hold(*joined);
      NoteUse(found->second);
    }
  }
  snapshot.info.in_memory = true;
  return NamedTensor{std::move(snapshot.info), *std::move(joined)};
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
    const auto found = entries_.find(each.name);
    return found == entries_.end() || found->second.info.version <= each.after;
  });
  watch.filed.reset();
  if (missing == watch.wanted.end()) return due.push_back(std::exchange(watch.ready, nullptr));
  watch.filed = watches_.emplace(missing->name, &watch);
}

std::vector<NameInfo> NameStore::List(std::string_view prefix, std::string_view after,
                                      std::size_t limit) const {
  std::vector<NameInfo> listed;
  const MutexLock lock(mutex_);
  auto entry = after < prefix ? entries_.lower_bound(prefix) : entries_.upper_bound(after);
  for (; entry != entries_.end() && entry->first.starts_with(prefix) && listed.size() < limit;
       ++entry) {
    listed.emplace_back(entry->second.info).in_memory = entry->second.rows.is_in_memory();
  }
  return listed;
}

std::size_t NameStore::size() const {
  const MutexLock lock(mutex_);
  return entries_.size();
}

std::int64_t NameStore::bytes() const {
  const MutexLock lock(mutex_);
  return bytes_;
}

std::optional<NameStore::Clock::time_point> NameStore::OldestUse() const {
  const MutexLock lock(mutex_);
  if (use_order_.empty()) return std::nullopt;
  return use_order_.front().second;
}

bool NameStore::EvictOldest() {
  std::list<Tensor> evicted;  // Freed after the lock is.
  const MutexLock lock(mutex_);
  if (use_order_.empty()) return false;
  Entry& entry = *use_order_.front().first;
  evicted = entry.rows.Evict();
  NoteUse(entry);
  return true;
}

}  // namespace tensoryard
