#pragma once

#include <chrono>
#include <list>
#include <map>
#include <memory>
#include <optional>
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

// One tenant's tensors that outlive sessions. A group of names changes, and is read, as one.
// Thread-safe.
class NameStore {
 public:
  using Clock = std::chrono::steady_clock;
  class Watch;

  // `directory` may be null.
  NameStore(std::string tenant, DataDirectory* directory, bool has_accelerator);

  bool is_durable() const { return directory_ != nullptr; }
  NameLocks& locks() { return locks_; }

  // All or none. The changes have passed CheckGroup, and the caller holds their names' locks.
  // `operands` has one for each change but a delete. With a directory, this waits for the disk.
  absl::StatusOr<std::vector<NameInfo>> Update(std::span<const Change> changes,
                                               std::span<const Tensor> operands, Streams& streams);

  // Later changes leave it as it is. DEADLINE_EXCEEDED if a name is not yet as new as is wanted.
  absl::StatusOr<std::vector<Existing>> Snapshot(std::span<const Wanted> wanted);
  // Joins its chunks, and keeps the result for the next reader.
  absl::StatusOr<NamedTensor> Load(Existing snapshot, Streams& streams);

  // Calls `ready`, which must not block, once all are as wanted, unless the result is dropped
  // first.
  std::shared_ptr<Watch> WhenNewer(std::vector<Wanted> wanted, absl::AnyInvocable<void()> ready);

  // In order, the first `limit` names that start with `prefix` and come after `after`.
  std::vector<NameInfo> List(std::string_view prefix, std::string_view after,
                             std::size_t limit) const;
  std::size_t size() const;
  std::int64_t bytes() const;

  // Of the names that are both in memory and on disk: when the least recent was used, and leaving
  // that one on disk only.
  std::optional<Clock::time_point> OldestUse() const;
  bool EvictOldest();

 private:
  struct Entry;
  using Entries = std::map<std::string, Entry, std::less<>>;
  using UseOrder = std::list<std::pair<Entry*, Clock::time_point>>;
  using Watches = std::multimap<std::string_view, Watch*>;
  using Callbacks = std::vector<absl::AnyInvocable<void()>>;

  struct Entry : Existing {
    std::optional<UseOrder::iterator> use;
  };

  std::optional<Existing> Find(const Change& change);
  absl::Status Stamp(std::span<Edit> edits);

  void Apply(Edit& edit, Contents& replaced) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void NoteUse(Entry& entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void File(Watch& watch, Callbacks& due) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::string tenant_;
  DataDirectory* const directory_;
  NameLocks locks_;

  mutable Mutex mutex_;
  Entries entries_ ABSL_GUARDED_BY(mutex_);
  std::int64_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::uint64_t retired_version_ ABSL_GUARDED_BY(mutex_) = 0;
  UseOrder use_order_ ABSL_GUARDED_BY(mutex_);
  // Each under the first name that it still waits for.
  Watches watches_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard
