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
#include "engine/store/edit.h"
#include "engine/store/name_locks.h"

namespace tensoryard {

class DataDirectory;

// One tenant's tensors that outlive sessions. A group of names changes, and is read, as one. A name
// whose time to live has passed is treated as absent, until upkeep deletes it. Thread-safe.
class NameStore {
 public:
  class Watch;

  // `directory` may be null.
  NameStore(const Account& tenant, DataDirectory* directory, bool has_accelerator);

  bool is_durable() const { return directory_ != nullptr; }
  DataDirectory* directory() const { return directory_; }
  NameLocks& locks() { return locks_; }

  // All or none. The changes have passed CheckGroup, and the caller holds their names' locks.
  // `operands` has those that each takes, in order. With a directory, this waits for the disk.
  absl::StatusOr<std::vector<NameInfo>> Update(std::span<const Change> changes,
                                               std::span<const Tensor> operands, Streams& streams);

  // Later changes leave these as they are. DEADLINE_EXCEEDED if a name is not yet as new as is
  // wanted. The second gives the first `limit` names with the prefix.
  absl::StatusOr<std::vector<Stored>> Snapshot(std::span<const Wanted> wanted) const;
  std::vector<Stored> SnapshotAll(std::string_view prefix, std::size_t limit) const;
  std::optional<Stored> Find(std::string_view name) const;

  // Calls `ready`, which must not block, once all are as wanted, unless the result is dropped
  // first.
  std::shared_ptr<Watch> WhenNewer(std::vector<Wanted> wanted, absl::AnyInvocable<void()> ready);

  // In order, the first `limit` names that start with `prefix` and come after `after`.
  std::vector<NameInfo> List(std::string_view prefix, std::string_view after,
                             std::size_t limit) const;
  std::size_t size() const;
  std::int64_t bytes() const;

  // These three are for upkeep. The second deletes those of the names that are still expired; the
  // caller holds their locks. The third gives the names that may have become worth compacting.
  std::vector<std::string> ExpiredNames(std::size_t limit) const;
  absl::Status DeleteExpired(std::span<const std::string> names, Streams& streams);
  std::set<std::string> TakeChangedNames();

 private:
  using Entries = std::map<std::string, Stored, std::less<>>;
  using Watches = std::multimap<std::string_view, Watch*>;
  using Callbacks = std::vector<absl::AnyInvocable<void()>>;

  absl::StatusOr<std::vector<NameInfo>> DeleteAll(std::string_view prefix, Streams& streams);
  // Sets each edit's version and times, and on success leaves its `info` as the name now is.
  absl::Status Commit(std::span<Edit> edits, Streams& streams);
  absl::Status Stamp(std::span<Edit> edits);
  std::shared_ptr<Contents> RowsAfter(Edit& edit) const;
  std::optional<Contents::OnDisk> OnDisk(const std::string& name, DiskRows rows) const;

  const Stored* Live(std::string_view name) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Calls `visit` for the names that List would give, until it returns false.
  void ForEachLive(std::string_view prefix, std::string_view after,
                   absl::FunctionRef<bool(const Stored&)> visit) const;
  void Insert(Stored stored) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Gives what the name held, for the caller to drop once it has released the lock.
  std::optional<Stored> Extract(const std::string& name) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Wake(const std::string& name, Callbacks& due) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void File(Watch& watch, Callbacks& due) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Account& tenant_;
  DataDirectory* const directory_;
  NameLocks locks_;

  mutable Mutex mutex_;
  Entries entries_ ABSL_GUARDED_BY(mutex_);
  // Broadcasts can make this sum absurd, so it is unsigned and left to wrap.
  std::uint64_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::int64_t attrs_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::uint64_t retired_version_ ABSL_GUARDED_BY(mutex_) = 0;
  std::set<std::pair<WallClock::time_point, std::string_view>> expiries_ ABSL_GUARDED_BY(mutex_);
  std::set<std::string> changed_ ABSL_GUARDED_BY(mutex_);
  // Each under the first name that it still waits for.
  Watches watches_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard
