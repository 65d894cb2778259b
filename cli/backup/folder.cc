#include "cli/backup/folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <fstream>

#include "cli/backup/manifest.h"
#include "engine/core/status.h"

namespace tensoryard::cli {
namespace {

constexpr std::string_view kBlocksFolder = "blocks";

absl::Status Cannot(std::string_view verb, const std::filesystem::path& path, int error = errno) {
  return absl::ErrnoToStatus(error, absl::StrFormat("cannot %s %s", verb, Quoted(path.string())));
}

}  // namespace

absl::StatusOr<BackupFolder> BackupFolder::Lock(const std::filesystem::path& path, int kind) {
  Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder.valid()) return Cannot("open", path);
  // Some network file systems cannot lock a folder, and then give another error.
  if (flock(folder.get(), kind | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    return FailedPrecondition("%s is in use by another backup or restore", Quoted(path.string()));
  return BackupFolder(path, std::move(folder));
}

absl::StatusOr<BackupFolder> BackupFolder::OpenToRead(const std::filesystem::path& path) {
  TY_ASSIGN_OR_RETURN(BackupFolder folder, Lock(path, LOCK_SH));
  if (folder.has_manifest()) return folder;
  return NotFound("%s has no manifest, so no backup into it has finished", Quoted(path.string()));
}

absl::StatusOr<BackupFolder> BackupFolder::OpenToWrite(const std::filesystem::path& path) {
  std::error_code error;
  // The names are one tenant's, so other users are kept out.
  if (std::filesystem::create_directories(path, error)) chmod(path.c_str(), 0700);
  if (error) return Cannot("create", path, error.value());
  TY_ASSIGN_OR_RETURN(BackupFolder folder, Lock(path, LOCK_EX));
  if (folder.has_manifest()) return folder;
  for (std::filesystem::directory_iterator entry(path, error), end; entry != end;
       entry.increment(error)) {
    const std::filesystem::path name = entry->path().filename();
    if (name == kBlocksFolder || name == folder.draft().filename() || name == "lost+found")
      continue;
    return FailedPrecondition("%s is neither empty nor a backup: it has %s", Quoted(path.string()),
                              Quoted(name.string()));
  }
  return folder;
}

bool BackupFolder::has_manifest() const {
  std::error_code error;
  // If that cannot be told, reading it will say why.
  return std::filesystem::exists(manifest(), error) || error;
}

std::filesystem::path BackupFolder::PathOf(const wire::Checksum& checksum) const {
  const std::string hex = AsHex(checksum);
  return path_ / kBlocksFolder / hex.substr(0, 2) / hex;
}

absl::Status BackupFolder::ReadBlock(const wire::Checksum& checksum, std::int64_t size,
                                     std::string& to) const {
  const std::filesystem::path path = PathOf(checksum);
  std::ifstream file(path, std::ios::binary);
  if (!file.is_open()) return Cannot("read", path);
  to.resize(size);
  if (file.read(to.data(), size) && file.peek() == EOF && wire::ChecksumOf(to) == checksum)
    return absl::OkStatus();
  return absl::DataLossError(Quoted(path.string()) + " is damaged: it fails its checksum");
}

absl::Status BackupFolder::WriteBlock(const wire::Checksum& checksum,
                                      std::string_view bytes) const {
  // A file that is left half written fails its checksum, and so is written again by the next run.
  const std::filesystem::path path = PathOf(checksum);
  std::error_code error;
  std::filesystem::create_directories(path.parent_path(), error);
  if (error) return Cannot("create", path.parent_path(), error.value());
  std::ofstream file(path, std::ios::binary);
  file << bytes;
  if (file.good()) file.close();
  return file.good() ? absl::OkStatus() : Cannot("write", path);
}

absl::Status BackupFolder::Commit(std::vector<wire::Checksum> kept) const {
  // One sync for all the blocks takes far less time than one for each.
  if (syncfs(lock_.get()) != 0) return Cannot("sync", path_);
  if (std::rename(draft().c_str(), manifest().c_str()) != 0) return Cannot("replace", manifest());
  if (fsync(lock_.get()) != 0) return Cannot("sync", path_);

  // The backup is done. What cannot be removed now is tried again after the next.
  std::ranges::sort(kept);
  std::error_code ignored;
  for (std::filesystem::recursive_directory_iterator file(path_ / kBlocksFolder, ignored), end;
       file != end; file.increment(ignored)) {
    const std::optional<wire::Checksum> checksum =
        ChecksumFromHex(file->path().filename().string());
    if (checksum && !std::ranges::binary_search(kept, *checksum)) unlink(file->path().c_str());
  }
  return absl::OkStatus();
}

}  // namespace tensoryard::cli
