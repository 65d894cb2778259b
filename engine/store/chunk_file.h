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
// checksum for each of its blocks. Unless it is kept, the file goes when this does, so a snapshot
// can still read what a name no longer holds. Thread-safe, once it has been written.
class ChunkFile {
 public:
  static constexpr std::int64_t kBlockBytes = Pager::kBlockBytes;

  // What the catalogue has of the file's contents.
  struct Summary {
    std::int64_t bytes = 0;
    std::vector<std::uint64_t> checksums;
    // A file from format version 1 has this in their place, until it has been read once.
    std::optional<std::uint64_t> whole_checksum;
  };

  // The folder must outlive this. `list` identifies the name's list of extents.
  ChunkFile(const std::filesystem::path& folder, std::int64_t id, std::int64_t list,
            Summary summary);
  ChunkFile(const ChunkFile&) = delete;
  ChunkFile& operator=(const ChunkFile&) = delete;
  ~ChunkFile();

  // Of a file with this name, if it is one of ours.
  static std::optional<std::int64_t> IdOf(const std::filesystem::path& file);
  // XXH3 is seeded with this, so that no block can pass for another.
  static std::uint64_t SeedOf(std::int64_t id, std::int64_t block) {
    return static_cast<std::uint64_t>(id) + (static_cast<std::uint64_t>(block) << 40);
  }

  std::int64_t id() const { return id_; }
  std::int64_t list() const { return list_; }
  std::int64_t bytes() const { return summary_.bytes; }
  std::filesystem::path path() const;
  // Whether a read has found it so.
  bool is_damaged() const { return is_damaged_; }
  void set_kept(bool kept) { kept_ = kept; }
  // For a file that its name no longer has. It is not kept, and counts in `total` until it goes.
  void Retire(const LingeringBytes& total);

  // For its writer, before any other use.
  void set_summary(Summary summary) { summary_ = std::move(summary); }
  // Gives a file from format version 1 the checksums of its blocks, by reading all of it.
  absl::Status EnsureChecksums(const Stream& host);
  // Only once it has them.
  std::span<const std::uint64_t> checksums() const { return summary_.checksums; }

  // Reads the blocks that the range touches. DATA_LOSS if they are not as written.
  absl::Status Read(std::int64_t offset, std::span<std::byte> to, const Stream& host);
  // Asks the system to start on a range that is likely to be read next.
  void ReadAhead(ByteRange range) const;

  // How many of its bytes the name holds, by the catalogue.
  std::atomic<std::int64_t> live_bytes = 0;

 private:
  absl::StatusOr<Descriptor> Open() const;
  absl::Status ReadRaw(const Descriptor& file, std::int64_t offset, std::span<std::byte> to) const;
  // `to` has room for whole blocks, of which the file's last may be short.
  absl::Status ReadBlocks(const Descriptor& file, std::int64_t first,
                          std::span<std::byte> to) const;
  // The block is valid until this thread's next call.
  absl::StatusOr<const std::byte*> RecentBlock(const Descriptor& file, std::int64_t block) const;
  absl::Status Damaged(std::string_view how) const;

  const std::filesystem::path& folder_;
  const std::int64_t id_;
  const std::int64_t list_;
  // No other file of this process has it, even in another data directory.
  const std::int64_t serial_;
  Summary summary_;
  std::atomic<bool> kept_ = false;
  LingeringBytes counted_in_;
  mutable std::atomic<bool> is_damaged_ = false;
  std::atomic<bool> has_checksums_;
  Mutex finding_checksums_;
};

// For an errno from the data directory: RESOURCE_EXHAUSTED where space ran out, else INTERNAL.
absl::Status StorageError(int error_number, std::string_view doing);

}  // namespace tensoryard
