#include "engine/store/data_directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <cerrno>

#include "absl/cleanup/cleanup.h"
#include "engine/core/byte_units.h"
#include "engine/core/status.h"

namespace tensoryard {
namespace {

// Creates it, and those above it, so that they last.
absl::StatusOr<Descriptor> OpenFolder(const std::filesystem::path& path) {
  constexpr int kFlags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
  Descriptor folder(open(path.c_str(), kFlags));
  if (!folder.valid() && errno == ENOENT) {
    TY_ASSIGN_OR_RETURN(const Descriptor parent, OpenFolder(path.parent_path()));
    if ((mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) || fsync(parent.get()) != 0) {
      return StorageError(errno, "create it");
    }
    folder = Descriptor(open(path.c_str(), kFlags));
  }
  if (!folder.valid()) return StorageError(errno, "open it");
  return folder;
}

absl::StatusOr<std::vector<std::int64_t>> ChunkIdsIn(const std::filesystem::path& folder) {
  std::vector<std::int64_t> ids;
  std::error_code error;
  for (std::filesystem::directory_iterator file(folder, error), end; !error && file != end;
       file.increment(error)) {
    if (const auto id = ChunkFile::IdOf(file->path())) ids.push_back(*id);
  }
  if (error) return StorageError(error.value(), "list it");
  return ids;
}

}  // namespace

absl::StatusOr<std::unique_ptr<DataDirectory>> DataDirectory::Open(
    const std::filesystem::path& path) {
  std::error_code ignored;
  const std::filesystem::path absolute = std::filesystem::absolute(path, ignored);
  std::unique_ptr<DataDirectory> directory(new DataDirectory(absolute));
  const absl::Status status = directory->Start(absolute);
  if (!status.ok())
    return WithContext("cannot use the data directory " + Quoted(path.string()), status);
  return directory;
}

absl::Status DataDirectory::Start(const std::filesystem::path& path) {
  TY_ASSIGN_OR_RETURN(lock_, OpenFolder(path));
  if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno == EWOULDBLOCK)
      return FailedPrecondition("it is locked by another tensoryard-server");
    return StorageError(errno, "lock it");
  }
  TY_ASSIGN_OR_RETURN(chunk_folder_, OpenFolder(chunk_path_));
  if (access(chunk_path_.c_str(), W_OK) != 0) return StorageError(errno, "write to it");
  TY_ASSIGN_OR_RETURN(const std::vector<std::int64_t> found, ChunkIdsIn(chunk_path_));
  // A new catalogue beside old files would have them all swept away.
  TY_ASSIGN_OR_RETURN(Catalogue catalogue,
                      Catalogue::Open(path / "catalogue.sqlite", /*may_be_new=*/found.empty()));
  const MutexLock lock(catalogue_mutex_);
  catalogue_ = std::make_unique<Catalogue>(std::move(catalogue));
  if (fsync(lock_.get()) != 0) return StorageError(errno, "sync it");
  TY_ASSIGN_OR_RETURN(saved_, catalogue_->Read(chunk_path_));
  TY_ASSIGN_OR_RETURN(const std::vector<std::int64_t> used, catalogue_->SortedChunkIds());
  std::int64_t highest = used.empty() ? 0 : used.back();
  for (const std::int64_t id : found) {
    ChunkFile(chunk_path_, id).set_kept(std::ranges::binary_search(used, id));
    highest = std::max(highest, id);
  }
  next_id_ = highest + 1;
  reserve_ = std::make_unique<DiskReserve>(path / "reserve");
  reserve_->Refill();
  return absl::OkStatus();
}

std::int64_t DataDirectory::FreeBytes() const {
  struct statvfs disk = {};
  // Some network file systems give no sizes.
  if (fstatvfs(chunk_folder_.get(), &disk) != 0 || disk.f_blocks == 0) return kMaxTensorBytes;
  return static_cast<std::int64_t>(disk.f_bavail * disk.f_frsize);
}

absl::Status DataDirectory::WriteFiles(std::span<Edit> edits, Stream& host) {
  bool wrote = false;
  for (Edit& edit : edits) {
    if (!edit.added || RowCount(edit.added->type()) == 0) continue;
    const std::int64_t bytes = edit.added->byte_size();
    const std::int64_t room =
        FreeBytes() - reserve_->missing_bytes() - promised_bytes_.fetch_add(bytes);
    const absl::Cleanup written = [&] { promised_bytes_ -= bytes; };
    if (bytes > room) {
      return WithKind(ResourceExhausted("the disk is full: %s needs %s, and there is room for %s",
                                        Quoted(edit.info.name), FormatBytes(bytes),
                                        FormatBytes(std::max<std::int64_t>(room, 0))),
                      ErrorKind::kStorage);
    }
    edit.file = std::make_shared<ChunkFile>(chunk_path_, next_id_++);
    TY_RETURN_IF_ERROR(edit.file->Write(*edit.added, host));
    wrote = true;
  }
  if (wrote && fsync(chunk_folder_.get()) != 0)
    return StorageError(errno, "sync the data directory");
  return absl::OkStatus();
}

absl::Status DataDirectory::Record(std::string_view tenant, std::span<const Edit> edits) {
  const MutexLock lock(catalogue_mutex_);
  absl::Status status = catalogue_->Commit(tenant, edits);
  const bool adds_no_rows =
      std::ranges::all_of(edits, [](const Edit& edit) { return edit.file == nullptr; });
  if (absl::IsResourceExhausted(status) && adds_no_rows) {
    reserve_->Release();
    status = catalogue_->Commit(tenant, edits);
  }
  reserve_->Refill();
  return status;
}

absl::Status DataDirectory::Commit(std::string_view tenant, std::span<Edit> edits, Stream& host) {
  TY_RETURN_IF_ERROR(WriteFiles(edits, host));
  absl::Status status = Record(tenant, edits);
  // After a failed sync, either state may be what the next start finds, so both keep their files.
  const bool may_have_landed = !absl::IsResourceExhausted(status);
  for (const Edit& edit : edits) {
    if (edit.file != nullptr) edit.file->set_kept(may_have_landed);
    for (const auto& file : edit.cut.dropped) file->set_kept(!status.ok());
  }
  return status;
}

}  // namespace tensoryard
