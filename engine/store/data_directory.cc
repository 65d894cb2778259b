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
#include "engine/store/chunk_writer.h"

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
  const std::vector<std::int64_t> used = std::move(saved_.sorted_file_ids);
  std::int64_t highest = used.empty() ? 0 : used.back();
  for (const std::int64_t id : found) {
    ChunkFile(chunk_path_, id, /*list=*/0, {}).set_kept(std::ranges::binary_search(used, id));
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

absl::Status DataDirectory::WithRoomFor(std::int64_t bytes, std::string_view what,
                                        absl::FunctionRef<absl::Status()> write) {
  const std::int64_t room =
      FreeBytes() - reserve_->missing_bytes() - promised_bytes_.fetch_add(bytes);
  const absl::Cleanup written = [&] { promised_bytes_ -= bytes; };
  if (bytes <= room) return write();
  return WithKind(
      ResourceExhausted("the disk is full: %s needs %s, and there is room for %s", what,
                        FormatBytes(bytes), FormatBytes(std::max<std::int64_t>(room, 0))),
      ErrorKind::kStorage);
}

absl::Status DataDirectory::WriteRows(Edit& edit, const Executor& host) {
  const DiskRows before = edit.patcher ? edit.old_disk->rows : DiskRows();
  const DType dtype = edit.info.type.dtype;
  const std::string quoted = Quoted(edit.info.name);
  ChunkWriter writer(chunk_path_, next_id_, before);
  std::vector<Splice<Extent>> splices;
  edit.replacements.clear();
  const auto write = [&](const Patch& patch) {
    Splice<Extent>& splice = splices.emplace_back();
    splice.range = patch.replaced;
    const std::int64_t bytes = patch.values ? patch.values->element_count() * ItemSize(dtype) : 0;
    edit.replacements.push_back({patch.replaced, bytes});
    if (bytes == 0 || !patch.values) return absl::OkStatus();
    return WithRoomFor(bytes, quoted, [&] {
      return writer.Write(host, *patch.values, dtype, AddressAt(before, splice.range.begin),
                          splice);
    });
  };
  TY_RETURN_IF_ERROR(edit.patcher ? edit.patcher(write) : write({{}, edit.whole}));
  TY_RETURN_IF_ERROR(writer.Finish());
  edit.new_disk = before.Spliced(splices);
  return absl::OkStatus();
}

absl::Status DataDirectory::Record(Catalogue::Transaction& transaction,
                                   const LingeringBytes& lingering) {
  std::map<ChunkFile*, std::int64_t> growth;
  for (const Extent& extent : transaction.extents.added) growth[extent.file.get()] += extent.bytes;
  for (const Extent& extent : transaction.extents.removed)
    growth[extent.file.get()] -= extent.bytes;
  for (const auto& [file, bytes] : growth) {
    if (file->live_bytes == 0) transaction.new_files.push_back(file);
    if (file->live_bytes + bytes == 0) transaction.dead_files.push_back(file);
  }
  if (!transaction.new_files.empty() && fsync(chunk_folder_.get()) != 0)
    return StorageError(errno, "sync the data directory");

  MutexLock lock(catalogue_mutex_);
  absl::Status status = catalogue_->Commit(transaction);
  if (absl::IsResourceExhausted(status) && transaction.new_files.empty()) {
    reserve_->Release();
    status = catalogue_->Commit(transaction);
  }
  reserve_->Refill();
  lock.unlock();

  // After a failed sync, either state may be what the next start finds, so both keep their files.
  for (ChunkFile* file : transaction.new_files) file->set_kept(!absl::IsResourceExhausted(status));
  TY_RETURN_IF_ERROR(status);
  for (ChunkFile* file : transaction.dead_files) file->Retire(lingering);
  for (const auto& [file, bytes] : growth) file->live_bytes += bytes;
  return absl::OkStatus();
}

absl::Status DataDirectory::Commit(std::string_view tenant, std::span<Edit> edits,
                                   const LingeringBytes& lingering, const Executor& host) {
  Catalogue::Transaction transaction = {.tenant = tenant};
  const DiskRows none;
  for (Edit& edit : edits) {
    if (edit.shared != nullptr) {
      edit.new_disk = edit.shared->on_disk()->rows;
    } else if (!edit.deletes) {
      TY_RETURN_IF_ERROR(WriteRows(edit, host));
    }
    if (edit.deletes) {
      transaction.deleted_names.push_back(&edit.info);
    } else {
      transaction.written_names.emplace_back(&edit.info, &edit.new_disk);
    }
    // Extents that pass from one name to another stay as they are recorded.
    ExtentChanges changes = ExtentChanges::Between(
        edit.old_disk != nullptr && !edit.hands_over ? edit.old_disk->rows : none,
        edit.shared == nullptr ? edit.new_disk : none);
    std::ranges::move(changes.removed, std::back_inserter(transaction.extents.removed));
    std::ranges::move(changes.added, std::back_inserter(transaction.extents.added));
  }
  return Record(transaction, lingering);
}

absl::StatusOr<Extent> DataDirectory::Copy(std::span<const Extent> originals, Stream& host) {
  const DiskRows rows(originals);
  ChunkWriter writer(chunk_path_, next_id_, rows);
  Splice<Extent> copy;
  std::vector<std::byte> piece(std::min(rows.size(), 512 * kKiB));
  const auto write = [&] {
    for (std::int64_t done = 0; done < rows.size(); done += std::ssize(piece)) {
      piece.resize(std::min(std::ssize(piece), rows.size() - done));
      TY_RETURN_IF_ERROR(host.CancellationStatus());
      TY_RETURN_IF_ERROR(ReadFromDisk(rows, done, piece, host));
      TY_RETURN_IF_ERROR(writer.Write(piece, done, copy));
    }
    return writer.Finish();
  };
  // A long file from format version 1 takes several copies, and goes only after the last of them.
  const std::int64_t needed = std::max<std::int64_t>(rows.size(), originals[0].file->live_bytes);
  // Twice that is asked for, so that compaction never takes the last room from a client's change.
  TY_RETURN_IF_ERROR(WithRoomFor(2 * needed, "compaction", write));
  TY_ASSERT(copy.pieces.size() == 1);
  return copy.pieces[0];
}

absl::Status DataDirectory::Replace(const DiskRows& before, const DiskRows& after,
                                    const LingeringBytes& lingering) {
  Catalogue::Transaction transaction = {.extents = ExtentChanges::Between(before, after)};
  return Record(transaction, lingering);
}

absl::StatusOr<bool> DataDirectory::UpgradeSomeFiles(const Stream& host) {
  std::vector<std::weak_ptr<ChunkFile>>& left = saved_.unchecked_files;
  std::vector<std::shared_ptr<ChunkFile>> checked;
  absl::Status status;
  for (std::int64_t bytes = 0; status.ok() && !left.empty() && bytes < ChunkWriter::kLargestFile;) {
    std::shared_ptr<ChunkFile> file = left.back().lock();
    left.pop_back();
    if (file == nullptr) continue;
    bytes += file->bytes() + ChunkFile::kBlockBytes;
    status = file->EnsureChecksums(host);
    if (status.ok()) checked.push_back(std::move(file));
  }
  if (!checked.empty()) {
    const MutexLock lock(catalogue_mutex_);
    status.Update(catalogue_->RecordChecksums(checked));
  }
  TY_RETURN_IF_ERROR(status);
  return !left.empty();
}

}  // namespace tensoryard
