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
  // It must have a manifest.
  static absl::StatusOr<BackupFolder> OpenToRead(const std::filesystem::path& path);
  // Creates it if need be. It refuses one that has other things in it, and no manifest.
  static absl::StatusOr<BackupFolder> OpenToWrite(const std::filesystem::path& path);

  bool has_manifest() const;
  std::filesystem::path manifest() const { return path_ / "manifest"; }
  // Where the next manifest is written.
  std::filesystem::path draft() const { return path_ / "manifest.new"; }

  // Fails unless the file has just the bytes that the checksum is of, which are `size` many.
  absl::Status ReadBlock(const wire::Checksum& checksum, std::int64_t size, std::string& to) const;
  // For a block that ReadBlock does not find whole.
  absl::Status WriteBlock(const wire::Checksum& checksum, std::string_view bytes) const;

  // Waits for the disk, makes the draft the manifest, and removes every block but these.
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
