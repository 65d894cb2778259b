#pragma once

// The bytes of one version of a name, in the data directory.

#include <memory>
#include <vector>

#include "engine/store/chunk_file.h"
#include "engine/store/rope.h"

namespace tensoryard {

// A range of a file's bytes.
struct Extent {
  Extent Part(ByteRange range) const {
    return {file, offset + range.begin, range.size(), address + range.begin};
  }
  bool Continues(const Extent& before) const {
    return file == before.file && offset == before.offset + before.bytes;
  }
  friend bool operator==(const Extent&, const Extent&) = default;

  std::shared_ptr<ChunkFile> file;
  std::int64_t offset;
  std::int64_t bytes;
  // The key by which the catalogue orders a name's extents. An extent takes one address for each
  // byte. Removed rows leave a gap, so that the extents after them need not be recorded again.
  std::int64_t address;
};

using DiskRows = Rope<Extent>;

// Returns the address for new bytes that replace those at `position`, or that follow the last byte.
std::int64_t AddressAt(const DiskRows& rows, std::int64_t position);

// Reads on all the cores that it can get, and verifies the checksums.
absl::Status ReadFromDisk(const DiskRows& rows, std::int64_t offset, std::span<std::byte> to,
                          Stream& host);

// The extents that the catalogue must remove and add to take a name from one version to another.
struct ExtentChanges {
  static ExtentChanges Between(const DiskRows& before, const DiskRows& after);

  std::vector<Extent> removed;
  std::vector<Extent> added;
};

}  // namespace tensoryard
