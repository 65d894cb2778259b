#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "engine/store/change.h"
#include "engine/store/database.h"
#include "engine/store/disk_rows.h"

namespace tensoryard {

// One tenant's names.
struct SavedNames {
  // The highest version that a deleted name had.
  std::uint64_t retired_version = 0;
  std::vector<std::pair<NameInfo, DiskRows>> names;
};

// The SQLite database that records which names exist, and which files hold their rows. For one
// thread at a time.
class Catalogue {
 public:
  // The catalogue's whole contents, as read at start-up.
  struct Saved {
    std::map<std::string, SavedNames> tenants;
    std::vector<std::int64_t> sorted_file_ids;
    // The files from format version 1 that have no checksums for their blocks yet.
    std::vector<std::weak_ptr<ChunkFile>> unchecked_files;
  };

  // The changes that one commit records.
  struct Transaction {
    std::string_view tenant;
    std::vector<const NameInfo*> deleted_names;
    std::vector<std::pair<const NameInfo*, const DiskRows*>> written_names;
    ExtentChanges extents;
    std::vector<ChunkFile*> new_files;
    std::vector<ChunkFile*> dead_files;
  };

  // Opens the catalogue, and upgrades an older format. A missing or empty catalogue is refused
  // unless `may_be_new` is set.
  static absl::StatusOr<Catalogue> Open(const std::filesystem::path& file, bool may_be_new);

  // Reads everything. The files, which are in `chunk_folder`, are marked as kept.
  absl::StatusOr<Saved> Read(const std::filesystem::path& chunk_folder);

  // Each of these two is atomic, and is on disk when it returns.
  absl::Status Commit(const Transaction& transaction);
  absl::Status RecordChecksums(std::span<const std::shared_ptr<ChunkFile>> files);

 private:
  explicit Catalogue(Database database) : database_(std::move(database)) {}

  absl::Status Record(const Transaction& transaction);
  absl::Status RecordName(std::string_view tenant, const NameInfo& info, const DiskRows& rows);
  absl::StatusOr<DiskRows> ReadExtents(std::int64_t list, const std::filesystem::path& chunk_folder,
                                       Saved& saved);
  absl::StatusOr<ChunkFile::Summary> ReadSummary(std::int64_t id);

  Database database_;
};

}  // namespace tensoryard
