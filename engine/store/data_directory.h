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

class Contents;

// The folder in which names outlive the daemon. Rows are written to new files, which one
// transaction of the catalogue then assigns to the names. So a crash leaves only files that nothing
// refers to, which the next start removes. Thread-safe; must outlive every version of a name.
class DataDirectory {
 public:
  // Creates the directory if needed, and locks it. Reads the catalogue, but no rows.
  static absl::StatusOr<std::unique_ptr<DataDirectory>> Open(const std::filesystem::path& path);

  // Once for each tenant, before that tenant's other calls, and on one thread at a time.
  SavedNames TakeSaved(const std::string& tenant) { return std::move(saved_.tenants[tenant]); }

  // Writes each edit's new bytes, and sets its `new_disk`. On success all is on disk. Here and
  // below, files that the tenant no longer needs count in `lingering` until they go.
  absl::Status Commit(std::string_view tenant, std::span<Edit> edits,
                      const LingeringBytes& lingering, const Executor& host);

  // These two compact a name. Copy writes some of its extents to one new file. Replace records that
  // the name now has other extents with the same bytes, and its caller holds the name's lock.
  absl::StatusOr<Extent> Copy(std::span<const Extent> originals, Stream& host);
  absl::Status Replace(const DiskRows& before, const DiskRows& after,
                       const LingeringBytes& lingering);

  // Gives a few of the files from format version 1 the checksums of their blocks, and says whether
  // more are left. A file that fails is not tried again. For one thread at a time.
  absl::StatusOr<bool> UpgradeSomeFiles(const Stream& host);

  // The versions of names that are both in memory and on disk.
  EvictionOrder<Contents>& eviction_order() { return eviction_order_; }
  std::int64_t FreeBytes() const;

 private:
  explicit DataDirectory(const std::filesystem::path& path) : chunk_path_(path / "chunks") {}

  absl::Status Start(const std::filesystem::path& path);
  // Runs `write`, which adds about `bytes` to the disk, or fails if there is no room for them.
  absl::Status WithRoomFor(std::int64_t bytes, std::string_view what,
                           absl::FunctionRef<absl::Status()> write);
  absl::Status WriteRows(Edit& edit, const Executor& host);
  // Finds the new and the dead files from the extents, and commits.
  absl::Status Record(Catalogue::Transaction& transaction, const LingeringBytes& lingering);

  const std::filesystem::path chunk_path_;
  Descriptor lock_;
  Descriptor chunk_folder_;
  std::atomic<std::int64_t> next_id_ = 1;
  // The disk space that the writes in progress will take.
  std::atomic<std::int64_t> promised_bytes_ = 0;
  Catalogue::Saved saved_;
  EvictionOrder<Contents> eviction_order_;

  Mutex catalogue_mutex_;
  std::unique_ptr<Catalogue> catalogue_ ABSL_GUARDED_BY(catalogue_mutex_);
  std::unique_ptr<DiskReserve> reserve_;
};

}  // namespace tensoryard
