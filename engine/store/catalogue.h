#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "engine/store/database.h"
#include "engine/store/edit.h"

namespace tensoryard {

// One tenant's names.
struct SavedNames {
  // The highest version that a deleted name had.
  std::uint64_t retired_version = 0;
  std::vector<Existing> names;
};

// Which names there are, and which files hold their rows. docs/operating.md gives the format. For
// one thread at a time.
class Catalogue {
 public:
  static constexpr std::int64_t kFormatVersion = 1;

  // An absent or empty one is refused unless it `may_be_new`.
  static absl::StatusOr<Catalogue> Open(const std::filesystem::path& file, bool may_be_new);

  // By tenant. The files, in `chunk_folder`, are kept.
  absl::StatusOr<std::map<std::string, SavedNames>> Read(const std::filesystem::path& chunk_folder);
  absl::StatusOr<std::vector<std::int64_t>> SortedChunkIds();

  // All or none, and on disk when it returns.
  absl::Status Commit(std::string_view tenant, std::span<const Edit> edits);

 private:
  explicit Catalogue(Database database) : database_(std::move(database)) {}

  absl::Status Create();
  absl::Status Record(std::string_view tenant, const Edit& edit);
  absl::StatusOr<Existing> ReadName(const Database::Row& row,
                                    const std::filesystem::path& chunk_folder);

  Database database_;
};

}  // namespace tensoryard
