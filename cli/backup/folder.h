#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/core/descriptor.h"
#include "wire/blocks.h"

namespace tensoryard::cli {

// A backup on disk: a manifest, and a file for each distinct block, named after its checksum. A new
// backup only adds files until its manifest replaces the old one, so the folder has one whole
// backup at every moment. It is locked for as long as this lasts.
class BackupFolder {
 public:
  // Fails unless the folder has a manifest.
  static absl::StatusOr<BackupFolder> OpenToRead(const std::filesystem::path& path);
  // Creates the folder if need be. Refuses a folder that holds other files and no manifest.
  static absl::StatusOr<BackupFolder> OpenToWrite(const std::filesystem::path& path);

  bool has_manifest() const;
  std::filesystem::path manifest() const { return path_ / "manifest"; }
  // Where the next manifest is written.
  std::filesystem::path draft() const { return path_ / "manifest.new"; }

  // Fails unless the block's file has exactly `size` bytes, and they match the checksum.
  absl::Status ReadBlock(const wire::Checksum& checksum, std::int64_t size, std::string& to) const;
  // Writes a block whose file is missing or damaged.
  absl::Status WriteBlock(const wire::Checksum& checksum, std::string_view bytes) const;

  // Waits for the disk, makes the draft the manifest, and removes every block that is not `kept`.
  absl::Status Commit(std::vector<wire::Checksum> kept) const;

 private:
  BackupFolder(std::filesystem::path path, Descriptor lock)
      : path_(std::move(path)), lock_(std::move(lock)) {}

  static absl::StatusOr<BackupFolder> Lock(const std::filesystem::path& path, int kind);
  std::filesystem::path PathOf(const wire::Checksum& checksum) const;

  std::filesystem::path path_;
  Descriptor lock_;
};

}  // namespace tensoryard::cli
