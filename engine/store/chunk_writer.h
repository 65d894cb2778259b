#pragma once

#include <atomic>
#include <filesystem>
#include <memory>

#include "engine/memory/executor.h"
#include "engine/store/disk_rows.h"
#include "engine/store/hash_state.h"

namespace tensoryard {

// Writes bytes for one name to new files. They are deleted again unless they are marked as kept.
class ChunkWriter {
 public:
  // Files are bounded because a name's space is freed, and compacted, one file at a time.
  static constexpr std::int64_t kLargestFile = 64 * kMiB;

  // The new files will belong to the same name as `rows`, which may be empty. They take their ids
  // from `next_id`.
  ChunkWriter(const std::filesystem::path& folder, std::atomic<std::int64_t>& next_id,
              const DiskRows& rows);

  // These write bytes and add their extents to `splice`, with addresses from `address` on. The
  // second writes a tensor's elements in row-major order, converted to `dtype`. The tensor must be
  // on the host, or paged.
  absl::Status Write(std::span<const std::byte> bytes, std::int64_t address,
                     Splice<Extent>& splice);
  absl::Status Write(const Executor& host, const Tensor& tensor, DType dtype, std::int64_t address,
                     Splice<Extent>& splice);
  // Syncs the last file. The extents can be read after this.
  absl::Status Finish();

 private:
  absl::Status StartFile();
  void Hash(std::span<const std::byte> bytes);

  const std::filesystem::path& folder_;
  std::atomic<std::int64_t>& next_id_;
  std::optional<std::int64_t> list_;

  std::shared_ptr<ChunkFile> file_;
  Descriptor descriptor_;
  ChunkFile::Summary summary_;
  HashState block_hash_;
};

}  // namespace tensoryard
