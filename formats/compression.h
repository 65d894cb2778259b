#pragma once

// gzip and zstd around a file of any format.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "formats/byte_source.h"

namespace tensoryard::formats {

enum class Compression : std::uint8_t { kNone, kGzip, kZstd };

// A name such as "a.csv.gz", taken apart into "a.csv" and kGzip.
struct CompressedName {
  std::string_view inner;
  Compression compression = Compression::kNone;
};
CompressedName SplitCompression(std::string_view name);

// Detects the compression from a file's first bytes.
Compression CompressionByMagic(std::string_view start);

// Returns the bytes that `packed` expands to, through all of its members or frames. Reading fails
// if the data is cut or damaged, or expands to more than `limit` bytes. The default limit is 256
// MiB or 200 times the compressed bytes read so far, whichever is more.
std::shared_ptr<ByteSource> Expanded(std::shared_ptr<ByteSource> packed, Compression compression,
                                     std::optional<std::int64_t> limit);

// Compresses what it is given, and passes that on in pieces.
class StreamPacker {
 public:
  using Output = std::function<absl::Status(std::string_view)>;

  // Gives null for kNone.
  static std::unique_ptr<StreamPacker> Create(Compression compression, Output output);

  virtual ~StreamPacker() = default;

  // The call with `is_last` ends the compressed data with its checksum.
  virtual absl::Status Pack(std::string_view bytes, bool is_last) = 0;
};

}  // namespace tensoryard::formats
