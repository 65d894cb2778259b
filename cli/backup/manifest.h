#pragma once

// The file that lists a backup's names and their blocks. docs/backups.md gives its format.

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/server_info.h"
#include "wire/blocks.h"

namespace tensoryard::cli {

// Says where a backup's names came from.
struct BackupSource {
  std::string tenant;
  std::string prefix;
  std::string server;
  std::chrono::system_clock::time_point time;
};

struct SavedName {
  client::StoredTensor tensor;
  // One for each block.
  std::vector<wire::Checksum> checksums;
};

std::string AsHex(const wire::Checksum& checksum);
std::optional<wire::Checksum> ChecksumFromHex(std::string_view text);

class ManifestWriter {
 public:
  ManifestWriter(const std::filesystem::path& path, const BackupSource& source);

  // Names must be added in sorted order.
  void Add(const SavedName& saved);
  // Ends the file, and says whether all of it could be written. It does not sync.
  absl::Status Finish();

 private:
  void WriteLine(const std::string& line);

  const std::filesystem::path path_;
  std::ofstream file_;
  wire::Checksum running_ = {};
};

class ManifestReader {
 public:
  // Checks the whole file first. Fails with DATA_LOSS if it is damaged, and with
  // FAILED_PRECONDITION if it is from a later release or is no manifest at all.
  static absl::StatusOr<ManifestReader> Open(const std::filesystem::path& path);
  // Reads only the first two lines, which may be whole in a file that is damaged further on.
  static absl::StatusOr<BackupSource> SourceOf(const std::filesystem::path& path);

  const BackupSource& source() const { return source_; }
  // Gives the names in order, and then nothing.
  absl::StatusOr<std::optional<SavedName>> Next();
  // Goes back to the first name.
  absl::Status Rewind();

 private:
  explicit ManifestReader(const std::filesystem::path& path) : path_(path), file_(path) {}

  absl::StatusOr<std::vector<std::string>> ReadFields();
  absl::Status Damaged() const;

  std::filesystem::path path_;
  std::ifstream file_;
  std::int64_t line_number_ = 0;
  wire::Checksum running_ = {};
  BackupSource source_;
  bool has_ended_ = false;
};

}  // namespace tensoryard::cli
