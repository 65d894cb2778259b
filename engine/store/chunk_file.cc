#include "engine/store/chunk_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <xxhash.h>

#include <cerrno>
#include <cstring>
#include <memory>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "engine/core/descriptor.h"
#include "engine/core/status.h"
#include "engine/memory/gather.h"

namespace tensoryard {
namespace {

// Small enough to be hashed while it is still in cache.
constexpr std::int64_t kPieceBytes = 512 * kKiB;
constexpr std::string_view kChunkExtension = ".rows";

// XXH3 with the file's id as its seed, so that one file cannot pass for another.
class ChunkHash {
 public:
  explicit ChunkHash(std::int64_t id) { XXH3_64bits_reset_withSeed(state_.get(), id); }
  void Add(std::span<const std::byte> piece) {
    XXH3_64bits_update(state_.get(), piece.data(), piece.size());
  }
  std::uint64_t value() const { return XXH3_64bits_digest(state_.get()); }

 private:
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state_{XXH3_createState(),
                                                                  XXH3_freeState};
};

// Calls `read` or `write` until all of `piece` has moved. False, with errno set, if it has not.
template <typename Byte, typename Move>
bool MoveAll(Move move, const Descriptor& file, std::span<Byte> piece) {
  while (!piece.empty()) {
    const ssize_t moved = TEMP_FAILURE_RETRY(move(file.get(), piece.data(), piece.size()));
    if (moved == 0) errno = EIO;
    if (moved <= 0) return false;
    piece = piece.subspan(moved);
  }
  return true;
}

}  // namespace

absl::Status StorageError(int error_number, std::string_view doing) {
  const bool full = error_number == ENOSPC || error_number == EDQUOT || error_number == EFBIG;
  return WithKind({full ? absl::StatusCode::kResourceExhausted : absl::StatusCode::kInternal,
                   absl::StrCat("cannot ", doing, ": ", std::strerror(error_number))},
                  ErrorKind::kStorage);
}

ChunkFile::~ChunkFile() {
  // What cannot be removed now is swept at the next start.
  if (!kept_) unlink((folder_ / FileName()).c_str());
}

std::string ChunkFile::FileName() const { return absl::StrCat(id_, kChunkExtension); }

std::optional<std::int64_t> ChunkFile::IdOf(const std::filesystem::path& file) {
  std::int64_t id = 0;
  if (file.extension() != kChunkExtension || !absl::SimpleAtoi(file.stem().string(), &id))
    return {};
  return id;
}

absl::Status ChunkFile::Write(const Tensor& tensor, Stream& host) {
  constexpr std::string_view kDoing = "write to the data directory";
  const Descriptor file(
      open((folder_ / FileName()).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file.valid()) return StorageError(errno, kDoing);
  const std::int64_t width = ItemSize(tensor.dtype());
  const bool dense = tensor.is_dense();
  std::vector<std::byte> gathered(dense ? 0 : kPieceBytes);
  ChunkHash hash(id_);
  for (std::int64_t done = 0; done < tensor.byte_size(); done += kPieceBytes) {
    TY_RETURN_IF_ERROR(host.CancellationStatus());
    const std::span piece(dense ? tensor.host_data() + done : gathered.data(),
                          std::min(kPieceBytes, tensor.byte_size() - done));
    if (!dense) {
      TY_RETURN_IF_ERROR(
          Gather(tensor, done / width, std::ssize(piece) / width, piece.data(), host));
    }
    hash.Add(piece);
    if (!MoveAll(write, file, piece)) return StorageError(errno, kDoing);
    // Starts the disk on this piece while we copy the next.
    if (tensor.byte_size() > kPieceBytes)
      sync_file_range(file.get(), done, std::ssize(piece), SYNC_FILE_RANGE_WRITE);
  }
  if (fsync(file.get()) != 0) return StorageError(errno, kDoing);
  checksum_ = hash.value();
  return absl::OkStatus();
}

absl::Status ChunkFile::Read(std::int64_t skipped, std::span<std::byte> to,
                             const Stream& host) const {
  const auto damaged = [&](std::string_view how) {
    return WithKind(
        absl::DataLossError(absl::StrFormat("its file %s is damaged: %s",
                                            (folder_.filename() / FileName()).string(), how)),
        ErrorKind::kStorage);
  };
  const Descriptor file(open((folder_ / FileName()).c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) {
    return errno == ENOENT ? damaged("it is missing") : StorageError(errno, "open " + FileName());
  }
  struct stat about = {};
  if (fstat(file.get(), &about) != 0 || about.st_size != skipped + std::ssize(to)) {
    return damaged(
        absl::StrFormat("it has %d bytes, not %d", about.st_size, skipped + std::ssize(to)));
  }
  ChunkHash hash(id_);
  std::vector<std::byte> discarded(std::min(skipped, kPieceBytes));
  while (skipped > 0 || !to.empty()) {
    TY_RETURN_IF_ERROR(host.CancellationStatus());
    const std::span piece = skipped > 0 ? std::span(discarded).first(std::min(skipped, kPieceBytes))
                                        : to.first(std::min(std::ssize(to), kPieceBytes));
    if (!MoveAll(read, file, piece)) return damaged(std::strerror(errno));
    hash.Add(piece);
    if (skipped > 0) {
      skipped -= std::ssize(piece);
    } else {
      to = to.subspan(piece.size());
    }
  }
  return hash.value() == checksum_ ? absl::OkStatus() : damaged("its checksum does not match");
}

}  // namespace tensoryard
