#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/backend/stream.h"
#include "engine/core/descriptor.h"
#include "engine/core/mutex.h"
#include "engine/memory/pager.h"
#include "engine/store/disk_quota.h"

namespace tensoryard {

// A file of raw elements that belongs to one name, and is written once. The catalogue has a
// checksum for each of its blocks. The destructor deletes the file unless it is marked as kept, so
// a snapshot that holds this object can still read rows that the name has dropped. Thread-safe,
// once the file has been written.
class ChunkFile {
 public:
  static constexpr std::int64_t kBlockBytes = Pager::kBlockBytes;

  // What the catalogue records about the file's contents.
  struct Summary {
    std::int64_t bytes = 0;
    std::vector<std::uint64_t> checksums;
    // A file from format version 1 has this instead of `checksums`, until it has been read once.
    std::optional<std::uint64_t> whole_checksum;
  };

  // `folder` must outlive this object. `list` identifies the name's list of extents.
  ChunkFile(const std::filesystem::path& folder, std::int64_t id, std::int64_t list,
            Summary summary);
  ChunkFile(const ChunkFile&) = delete;
  ChunkFile& operator=(const ChunkFile&) = delete;
  ~ChunkFile();

  // Returns the id in a chunk file's name, or nullopt for any other file.
  static std::optional<std::int64_t> IdOf(const std::filesystem::path& file);
  // The XXH3 seed for a block's checksum. It differs for each block, so none can pass for another.
  static std::uint64_t SeedOf(std::int64_t id, std::int64_t block) {
    return static_cast<std::uint64_t>(id) + (static_cast<std::uint64_t>(block) << 40);
  }

  std::int64_t id() const { return id_; }
  std::int64_t list() const { return list_; }
  std::int64_t bytes() const { return summary_.bytes; }
  std::filesystem::path path() const;
  // Whether a read has found the file damaged.
  bool is_damaged() const { return is_damaged_; }
  void set_kept(bool kept) { kept_ = kept; }
  // For a file that its name no longer has. It is not kept, and counts in `total` until it goes.
  void Retire(const LingeringBytes& total);

  // The file's writer calls this before any other use.
  void set_summary(Summary summary) { summary_ = std::move(summary); }
  // Gives a file from format version 1 the checksums of its blocks, by reading all of it.
  absl::Status EnsureChecksums(const Stream& host);
  // Valid once EnsureChecksums has succeeded.
  std::span<const std::uint64_t> checksums() const { return summary_.checksums; }

  // Reads and verifies the blocks that the range touches. Fails with DATA_LOSS if one is damaged.
  absl::Status Read(std::int64_t offset, std::span<std::byte> to, const Stream& host);
  // Asks the system to prefetch a range that is likely to be read next.
  void ReadAhead(ByteRange range) const;

  // How many of the file's bytes the name still holds, according to the catalogue.
  std::atomic<std::int64_t> live_bytes = 0;

 private:
  absl::StatusOr<Descriptor> Open() const;
  absl::Status ReadRaw(const Descriptor& file, std::int64_t offset, std::span<std::byte> to) const;
  // `to` has room for whole blocks, of which the file's last may be short.
  absl::Status ReadBlocks(const Descriptor& file, std::int64_t first,
                          std::span<std::byte> to) const;
  // Reads a block through a small per-thread cache. It is valid until this thread's next call.
  absl::StatusOr<const std::byte*> RecentBlock(const Descriptor& file, std::int64_t block) const;
  absl::Status Damaged(std::string_view how) const;

  const std::filesystem::path& folder_;
  const std::int64_t id_;
  const std::int64_t list_;
  // A number that is unique in this process, even across data directories.
  const std::int64_t serial_;
  Summary summary_;
  std::atomic<bool> kept_ = false;
  LingeringBytes counted_in_;
  mutable std::atomic<bool> is_damaged_ = false;
  std::atomic<bool> has_checksums_;
  Mutex finding_checksums_;
};

// Turns an errno from the data directory into RESOURCE_EXHAUSTED if space ran out, and otherwise
// into INTERNAL.
absl::Status StorageError(int error_number, std::string_view doing);

}  // namespace tensoryard
