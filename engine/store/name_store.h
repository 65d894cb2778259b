#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "engine/core/mutex.h"
#include "engine/store/disk_quota.h"
#include "engine/store/edit.h"
#include "engine/store/name_locks.h"

namespace tensoryard {

class DataDirectory;

// One tenant's named tensors, which outlive sessions. A group of names is changed, and is read,
// atomically. A name whose time to live has passed is treated as absent until Upkeep deletes it.
// Thread-safe.
class NameStore {
 public:
  class Watch;

  // `directory` may be null.
  NameStore(Account& tenant, DataDirectory* directory, bool has_accelerator);

  bool is_durable() const { return directory_ != nullptr; }
  DataDirectory* directory() const { return directory_; }
  NameLocks& locks() { return locks_; }
  // It counts nothing without a directory.
  DiskQuota& disk_quota() { return disk_quota_; }

  // Makes all the changes or none. They have passed CheckGroup, and the caller holds their names'
  // locks. `operands` has each change's operands, in order. With a directory, this waits for the
  // disk.
  absl::StatusOr<std::vector<NameInfo>> Update(std::span<const Change> changes,
                                               std::span<const Tensor> operands, Streams& streams);

  // Later changes leave these as they are. The second takes them at one moment, whatever their
  // versions, and gives version 0 for a name that does not exist.
  std::optional<Stored> Find(std::string_view name) const;
  std::vector<Stored> FindAll(std::span<const Wanted> wanted) const;
  // At one moment and in order, calls `visit` for the names that start with one of the prefixes and
  // come after `after`, until it returns false. The prefixes are in order, and none starts with
  // another. `visit` must not use the store.
  void ForEachLive(std::span<const std::string_view> prefixes, std::string_view after,
                   absl::FunctionRef<bool(const Stored&)> visit) const;

  // Calls `ready`, which must not block, once every name has reached its wanted version. Dropping
  // the returned Watch cancels that.
  std::shared_ptr<Watch> WhenNewer(std::vector<Wanted> wanted, absl::AnyInvocable<void()> ready);

  std::size_t size() const;
  std::int64_t bytes() const;

  // These three are for upkeep. The second deletes those of the names that are still expired, and
  // gives them; the caller holds their locks. The third gives the names that may have become worth
  // compacting.
  std::vector<std::string> ExpiredNames(std::size_t limit) const;
  absl::StatusOr<std::vector<std::string>> DeleteExpired(std::span<const std::string> names,
                                                         Streams& streams);
  std::set<std::string> TakeChangedNames();

 private:
  using Entries = std::map<std::string, Stored, std::less<>>;
  using Watches = std::multimap<std::string_view, Watch*>;
  using Callbacks = std::vector<absl::AnyInvocable<void()>>;

  absl::StatusOr<std::vector<NameInfo>> DeleteAll(std::string_view prefix, Streams& streams);
  // Sets each edit's version and times, and applies the edits. On success, each `info` describes
  // its name's new state.
  absl::Status Commit(std::span<Edit> edits, Streams& streams);
  // Gives how much more the names will count as against the disk quota.
  absl::StatusOr<std::int64_t> Stamp(std::span<Edit> edits);
  absl::Status WriteToDisk(std::span<Edit> edits, std::int64_t growth, const Executor& host);
  std::shared_ptr<Contents> RowsAfter(Edit& edit) const;
  std::optional<Contents::OnDisk> OnDisk(const std::string& name, DiskRows rows) const;

  const Stored* Live(std::string_view name) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Insert(Stored stored) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Removes a name and returns what it held, for the caller to drop after releasing the lock.
  std::optional<Stored> Extract(const std::string& name) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Wake(const std::string& name, Callbacks& due) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void File(Watch& watch, Callbacks& due) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Account& tenant_;
  DataDirectory* const directory_;
  NameLocks locks_;
  DiskQuota disk_quota_;

  mutable Mutex mutex_;
  Entries entries_ ABSL_GUARDED_BY(mutex_);
  // The total size of the names. Broadcasts can make it overflow, so it is unsigned and may wrap.
  std::uint64_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::int64_t attrs_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::uint64_t retired_version_ ABSL_GUARDED_BY(mutex_) = 0;
  std::set<std::pair<WallClock::time_point, std::string_view>> expiries_ ABSL_GUARDED_BY(mutex_);
  std::set<std::string> changed_ ABSL_GUARDED_BY(mutex_);
  // Each watch is filed under the first name that it still waits for.
  Watches watches_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard
