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

// What a file's first bytes say.
Compression CompressionByMagic(std::string_view start);

// The bytes that `packed` expands to, through all of its members or frames. Reading fails if it is
// cut or damaged, or once it has given more than `limit` bytes. Without a limit, that is both
// 256 MiB and 200 times the bytes that it has taken.
std::shared_ptr<ByteSource> Expanded(std::shared_ptr<ByteSource> packed, Compression compression,
                                     std::optional<std::int64_t> limit);

// Compresses what it is given, and passes that on in pieces.
class StreamPacker {
 public:
  using Output = std::function<absl::Status(std::string_view)>;

  // Gives null for kNone.
  static std::unique_ptr<StreamPacker> Create(Compression compression, Output output);

  virtual ~StreamPacker() = default;

  // The last call ends the stream with its checksum.
  virtual absl::Status Pack(std::string_view bytes, bool is_last) = 0;
};

}  // namespace tensoryard::formats
