#include "engine/store/chunk_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "engine/core/status.h"
#include "engine/store/avx2_hash.h"
#include "engine/store/hash_state.h"

namespace tensoryard {
namespace {

constexpr std::string_view kChunkExtension = ".rows";

std::int64_t NextSerial() {
  static std::atomic<std::int64_t> next = 0;
  return next++;
}

std::uint64_t ChecksumOf(std::int64_t id, std::int64_t block, std::span<const std::byte> bytes) {
  const std::uint64_t seed = ChunkFile::SeedOf(id, block);
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return HashWithAvx2(bytes.data(), bytes.size(), seed);
#endif
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

}  // namespace

absl::Status StorageError(int error_number, std::string_view doing) {
  const bool full = error_number == ENOSPC || error_number == EDQUOT || error_number == EFBIG;
  return WithKind({full ? absl::StatusCode::kResourceExhausted : absl::StatusCode::kInternal,
                   absl::StrCat("cannot ", doing, ": ", std::strerror(error_number))},
                  ErrorKind::kStorage);
}

ChunkFile::ChunkFile(const std::filesystem::path& folder, std::int64_t id, std::int64_t list,
                     Summary summary)
    : folder_(folder),
      id_(id),
      list_(list),
      serial_(NextSerial()),
      summary_(std::move(summary)),
      has_checksums_(!summary_.whole_checksum) {}

ChunkFile::~ChunkFile() {
  // What cannot be removed now is swept at the next start.
  if (!kept_) unlink(path().c_str());
  if (counted_in_ != nullptr) *counted_in_ -= RoundUp(bytes(), DiskQuota::kPageBytes);
}

void ChunkFile::Retire(const LingeringBytes& total) {
  kept_ = false;
  if (std::exchange(counted_in_, total) == nullptr)
    *total += RoundUp(bytes(), DiskQuota::kPageBytes);
}

std::filesystem::path ChunkFile::path() const {
  return folder_ / absl::StrCat(id_, kChunkExtension);
}

std::optional<std::int64_t> ChunkFile::IdOf(const std::filesystem::path& file) {
  std::int64_t id = 0;
  if (file.extension() != kChunkExtension || !absl::SimpleAtoi(file.stem().string(), &id))
    return {};
  return id;
}

absl::Status ChunkFile::Damaged(std::string_view how) const {
  is_damaged_ = true;
  const std::filesystem::path shown = folder_.filename() / path().filename();
  return WithKind(
      absl::DataLossError(absl::StrFormat("its file %s is damaged: %s", shown.string(), how)),
      ErrorKind::kStorage);
}

absl::StatusOr<Descriptor> ChunkFile::Open() const {
  Descriptor file(open(path().c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid() && errno == ENOENT) return Damaged("it is missing");
  struct stat about = {};
  if (!file.valid() || fstat(file.get(), &about) != 0)
    return StorageError(errno, "open a file of the data directory");
  if (about.st_size != bytes())
    return Damaged(absl::StrFormat("it has %d bytes, not %d", about.st_size, bytes()));
  return file;
}

absl::Status ChunkFile::ReadRaw(const Descriptor& file, std::int64_t offset,
                                std::span<std::byte> to) const {
  while (!to.empty()) {
    const ssize_t got = TEMP_FAILURE_RETRY(pread(file.get(), to.data(), to.size(), offset));
    if (got <= 0) return Damaged(std::strerror(got == 0 ? EIO : errno));
    to = to.subspan(got);
    offset += got;
  }
  return absl::OkStatus();
}

absl::Status ChunkFile::EnsureChecksums(const Stream& host) {
  if (has_checksums_) return absl::OkStatus();
  const MutexLock lock(finding_checksums_);
  if (has_checksums_) return absl::OkStatus();
  TY_ASSIGN_OR_RETURN(const Descriptor file, Open());
  HashState whole;
  whole.Reset(id_);
  std::vector<std::uint64_t> checksums;
  std::vector<std::byte> memory(std::min(kBlockBytes, bytes()));
  for (std::int64_t offset = 0; offset < bytes(); offset += kBlockBytes) {
    TY_RETURN_IF_ERROR(host.CancellationStatus());
    const std::span block = std::span(memory).first(std::min(kBlockBytes, bytes() - offset));
    TY_RETURN_IF_ERROR(ReadRaw(file, offset, block));
    whole.Add(block);
    checksums.push_back(ChecksumOf(id_, offset / kBlockBytes, block));
  }
  if (whole.value() != summary_.whole_checksum) return Damaged("its checksum does not match");
  summary_.checksums = std::move(checksums);
  has_checksums_ = true;
  return absl::OkStatus();
}

absl::Status ChunkFile::ReadBlocks(const Descriptor& file, std::int64_t first,
                                   std::span<std::byte> to) const {
  TY_RETURN_IF_ERROR(ReadRaw(file, first * kBlockBytes, to));
  for (std::int64_t block = first; !to.empty(); ++block) {
    const std::span bytes = to.first(std::min(kBlockBytes, std::ssize(to)));
    if (ChecksumOf(id_, block, bytes) != summary_.checksums[block])
      return Damaged(absl::StrFormat("its checksum does not match in block %d", block));
    to = to.subspan(bytes.size());
  }
  return absl::OkStatus();
}

// Short extents of a few files often take turns, and would each read the same block again.
absl::StatusOr<const std::byte*> ChunkFile::RecentBlock(const Descriptor& file,
                                                        std::int64_t block) const {
  struct Recent {
    std::pair<std::int64_t, std::int64_t> file_and_block = {-1, -1};
    std::vector<std::byte> bytes;
  };
  thread_local std::array<Recent, 3> recents;
  auto* found = std::ranges::find(recents, std::pair(serial_, block), &Recent::file_and_block);
  if (found == recents.end()) {
    found = &recents.back();
    found->file_and_block = {-1, -1};
    found->bytes.resize(std::min(kBlockBytes, bytes() - (block * kBlockBytes)));
    TY_RETURN_IF_ERROR(ReadBlocks(file, block, found->bytes));
    found->file_and_block = {serial_, block};
  }
  std::rotate(recents.begin(), found, found + 1);
  return recents[0].bytes.data();
}

absl::Status ChunkFile::Read(std::int64_t offset, std::span<std::byte> to, const Stream& host) {
  // So many are hashed while they are still in the core's own cache.
  constexpr std::int64_t kBlocksAtATime = 2;
  TY_RETURN_IF_ERROR(EnsureChecksums(host));
  TY_ASSIGN_OR_RETURN(const Descriptor file, Open());
  while (!to.empty()) {
    const std::int64_t block = offset / kBlockBytes;
    const std::int64_t skipped = offset % kBlockBytes;
    const std::int64_t block_bytes = std::min(kBlockBytes, bytes() - (block * kBlockBytes));
    std::int64_t taken = std::min(std::ssize(to), block_bytes - skipped);
    if (taken == block_bytes) {
      taken = std::max(taken, std::min(std::ssize(to) / kBlockBytes, kBlocksAtATime) * kBlockBytes);
      TY_RETURN_IF_ERROR(ReadBlocks(file, block, to.first(taken)));
    } else {
      TY_ASSIGN_OR_RETURN(const std::byte* whole, RecentBlock(file, block));
      std::memcpy(to.data(), whole + skipped, taken);
    }
    offset += taken;
    to = to.subspan(taken);
  }
  return absl::OkStatus();
}

void ChunkFile::ReadAhead(ByteRange range) const {
  const absl::StatusOr<Descriptor> file = Open();
  if (file.ok()) posix_fadvise(file->get(), range.begin, range.size(), POSIX_FADV_WILLNEED);
}

}  // namespace tensoryard
