#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>

#include "absl/status/status.h"
#include "engine/memory/tensor.h"

namespace tensoryard {

// A file of rows: raw elements, written once. The catalogue has their type and checksum. Unless it
// is kept, the file goes when this does, so a snapshot can still read what a name no longer holds.
class ChunkFile {
 public:
  // The folder must outlive this.
  ChunkFile(const std::filesystem::path& folder, std::int64_t id, std::uint64_t checksum = 0)
      : folder_(folder), id_(id), checksum_(checksum) {}
  ChunkFile(const ChunkFile&) = delete;
  ChunkFile& operator=(const ChunkFile&) = delete;
  ~ChunkFile();

  // Of a file with this name, if it is one of ours.
  static std::optional<std::int64_t> IdOf(const std::filesystem::path& file);

  std::int64_t id() const { return id_; }
  std::uint64_t checksum() const { return checksum_; }
  void set_kept(bool kept) { kept_ = kept; }

  // Creates the file from a tensor of any layout on the host, and syncs it.
  absl::Status Write(const Tensor& tensor, Stream& host);
  // Fills `to` with all but the first `skipped` bytes. DATA_LOSS if the file is not as written.
  absl::Status Read(std::int64_t skipped, std::span<std::byte> to, const Stream& host) const;

 private:
  std::string FileName() const;

  const std::filesystem::path& folder_;
  const std::int64_t id_;
  std::uint64_t checksum_;
  std::atomic<bool> kept_ = false;
};

// For an errno from the data directory: RESOURCE_EXHAUSTED where space ran out, else INTERNAL.
absl::Status StorageError(int error_number, std::string_view doing);

}  // namespace tensoryard
