#pragma once

#include <atomic>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>

#include "engine/core/descriptor.h"
#include "engine/core/mutex.h"
#include "engine/store/catalogue.h"
#include "engine/store/disk_reserve.h"

namespace tensoryard {

// Where names last beyond the daemon. Rows go to new files, and then one transaction of the
// catalogue makes them the names'; so a crash leaves only files that nothing refers to, which the
// next start removes. Thread-safe; must outlive its chunks.
class DataDirectory {
 public:
  // Creates it if need be, and locks it. Reads no rows.
  static absl::StatusOr<std::unique_ptr<DataDirectory>> Open(const std::filesystem::path& path);

  // Once for each tenant, before any other use.
  SavedNames TakeSaved(const std::string& tenant) { return std::move(saved_[tenant]); }

  // Gives each edit's added rows, which are on the host, their file. On success all is on disk.
  absl::Status Commit(std::string_view tenant, std::span<Edit> edits, Stream& host);

  std::int64_t FreeBytes() const;

 private:
  explicit DataDirectory(const std::filesystem::path& path) : chunk_path_(path / "chunks") {}

  absl::Status Start(const std::filesystem::path& path);
  absl::Status Record(std::string_view tenant, std::span<const Edit> edits);
  absl::Status WriteFiles(std::span<Edit> edits, Stream& host);

  const std::filesystem::path chunk_path_;
  Descriptor lock_;
  Descriptor chunk_folder_;
  std::atomic<std::int64_t> next_id_ = 1;
  // What writes under way will take.
  std::atomic<std::int64_t> promised_bytes_ = 0;
  std::map<std::string, SavedNames> saved_;

  Mutex catalogue_mutex_;
  std::unique_ptr<Catalogue> catalogue_ ABSL_GUARDED_BY(catalogue_mutex_);
  std::unique_ptr<DiskReserve> reserve_;
};

}  // namespace tensoryard
