#include "engine/store/chunk_writer.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "engine/memory/gather.h"
#include "engine/memory/paging.h"

namespace tensoryard {
namespace {

// Small enough to be hashed while it is still in cache.
constexpr std::int64_t kPieceBytes = 512 * kKiB;
constexpr std::string_view kWriting = "write to the data directory";

}  // namespace

ChunkWriter::ChunkWriter(const std::filesystem::path& folder, std::atomic<std::int64_t>& next_id,
                         const DiskRows& rows)
    : folder_(folder), next_id_(next_id) {
  if (rows.size() > 0) list_ = rows.From(0).file->list();
}

absl::Status ChunkWriter::StartFile() {
  const std::int64_t id = next_id_++;
  // A new list takes the id of its first file, which no other list can have.
  list_ = list_.value_or(id);
  file_ = std::make_shared<ChunkFile>(folder_, id, *list_, ChunkFile::Summary());
  descriptor_ =
      Descriptor(open(file_->path().c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  return descriptor_.valid() ? absl::OkStatus() : StorageError(errno, kWriting);
}

void ChunkWriter::Hash(std::span<const std::byte> bytes) {
  constexpr std::int64_t kBlockBytes = ChunkFile::kBlockBytes;
  while (!bytes.empty()) {
    const std::int64_t filled = summary_.bytes % kBlockBytes;
    if (filled == 0) {
      block_hash_.Reset(ChunkFile::SeedOf(file_->id(), std::ssize(summary_.checksums)));
      summary_.checksums.emplace_back();
    }
    const std::int64_t taken = std::min(std::ssize(bytes), kBlockBytes - filled);
    block_hash_.Add(bytes.first(taken));
    summary_.checksums.back() = block_hash_.value();
    summary_.bytes += taken;
    bytes = bytes.subspan(taken);
  }
}

absl::Status ChunkWriter::Write(std::span<const std::byte> bytes, std::int64_t address,
                                Splice<Extent>& splice) {
  while (!bytes.empty()) {
    if (summary_.bytes == kLargestFile) TY_RETURN_IF_ERROR(Finish());
    if (file_ == nullptr) TY_RETURN_IF_ERROR(StartFile());
    const std::int64_t offset = summary_.bytes;
    const ssize_t written = TEMP_FAILURE_RETRY(
        write(descriptor_.get(), bytes.data(), std::min(std::ssize(bytes), kLargestFile - offset)));
    if (written <= 0) return StorageError(written == 0 ? EIO : errno, kWriting);
    Hash(bytes.first(written));
    // This starts the disk on these bytes while we copy the next.
    if (written >= kPieceBytes / 2)
      sync_file_range(descriptor_.get(), offset, written, SYNC_FILE_RANGE_WRITE);
    const Extent extent = {file_, offset, written, address};
    if (!splice.pieces.empty() && extent.Continues(splice.pieces.back())) {
      splice.pieces.back().bytes += written;
    } else {
      splice.pieces.push_back(extent);
    }
    address += written;
    bytes = bytes.subspan(written);
  }
  return absl::OkStatus();
}

absl::Status ChunkWriter::Write(const Executor& host, const Tensor& tensor, DType dtype,
                                std::int64_t address, Splice<Extent>& splice) {
  const std::int64_t width = ItemSize(dtype);
  const std::int64_t most = std::min(kPieceBytes, PartBytes(host)) / width;
  for (std::int64_t done = 0; done < tensor.element_count();) {
    TY_RETURN_IF_ERROR(host.stream().CancellationStatus());
    if (tensor.is_paged()) {
      TY_ASSIGN_OR_RETURN(const Tensor part, ReadFrom(host, tensor, done));
      TY_RETURN_IF_ERROR(Write(host, part, dtype, address + (done * width), splice));
      done += part.element_count();
      continue;
    }
    TY_ASSIGN_OR_RETURN(const Tensor piece, host.Dense(BoxFrom(tensor, done, most), dtype));
    TY_RETURN_IF_ERROR(
        Write(std::span(piece.host_data(), piece.byte_size()), address + (done * width), splice));
    done += piece.element_count();
  }
  return absl::OkStatus();
}

absl::Status ChunkWriter::Finish() {
  if (file_ == nullptr) return absl::OkStatus();
  if (fsync(descriptor_.get()) != 0) return StorageError(errno, kWriting);
  std::exchange(file_, nullptr)->set_summary(std::exchange(summary_, {}));
  descriptor_ = Descriptor();
  return absl::OkStatus();
}

}  // namespace tensoryard
