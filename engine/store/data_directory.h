#pragma once

#include <atomic>
#include <filesystem>
#include <map>
#include <memory>

#include "engine/core/descriptor.h"
#include "engine/core/mutex.h"
#include "engine/store/catalogue.h"
#include "engine/store/disk_reserve.h"
#include "engine/store/edit.h"

namespace tensoryard {

// Where names last beyond the daemon. Rows go to new files, and then one transaction of the
// catalogue makes them the names'; so a crash leaves only files that nothing refers to, which the
// next start removes. Thread-safe; must outlive every version of a name.
class DataDirectory {
 public:
  // Creates it if need be, and locks it. Reads no rows.
  static absl::StatusOr<std::unique_ptr<DataDirectory>> Open(const std::filesystem::path& path);

  // Once for each tenant, before that tenant's other calls, and on one thread at a time.
  SavedNames TakeSaved(const std::string& tenant) { return std::move(saved_.tenants[tenant]); }

  // Writes each edit's new bytes, and sets its `new_disk`. On success all is on disk. Here and
  // below, files that the tenant no longer needs count in `lingering` until they go.
  absl::Status Commit(std::string_view tenant, std::span<Edit> edits,
                      const LingeringBytes& lingering, const Executor& host);

  // These two compact a name. The first copies extents of it to one new file. The second records
  // that the name has other extents with the same bytes; the caller holds the name's lock.
  absl::StatusOr<Extent> Copy(std::span<const Extent> originals, Stream& host);
  absl::Status Replace(const DiskRows& before, const DiskRows& after,
                       const LingeringBytes& lingering);

  // Gives a few of the files from format version 1 the checksums of their blocks, and says whether
  // more are left. A file that fails is not tried again. For one thread at a time.
  absl::StatusOr<bool> UpgradeSomeFiles(const Stream& host);

  EvictionOrder& eviction_order() { return eviction_order_; }
  std::int64_t FreeBytes() const;

 private:
  explicit DataDirectory(const std::filesystem::path& path) : chunk_path_(path / "chunks") {}

  absl::Status Start(const std::filesystem::path& path);
  // Runs `write`, which adds about so many bytes to the disk, unless there is no room for them.
  absl::Status WithRoomFor(std::int64_t bytes, std::string_view what,
                           absl::FunctionRef<absl::Status()> write);
  absl::Status WriteRows(Edit& edit, const Executor& host);
  // Finds the new and the dead files from the extents, and commits.
  absl::Status Record(Catalogue::Transaction& transaction, const LingeringBytes& lingering);

  const std::filesystem::path chunk_path_;
  Descriptor lock_;
  Descriptor chunk_folder_;
  std::atomic<std::int64_t> next_id_ = 1;
  // What writes under way will take.
  std::atomic<std::int64_t> promised_bytes_ = 0;
  Catalogue::Saved saved_;
  EvictionOrder eviction_order_;

  Mutex catalogue_mutex_;
  std::unique_ptr<Catalogue> catalogue_ ABSL_GUARDED_BY(catalogue_mutex_);
  std::unique_ptr<DiskReserve> reserve_;
};

}  // namespace tensoryard
