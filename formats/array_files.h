#pragma once

// Arrays to and from files of any format that we know.

#include <cstdint>
#include <span>
#include <string>

#include "formats/npz.h"

namespace tensoryard::formats {

// `source` is a path, "FILE.npz:KEY" or "-". The format is told by the contents.
absl::StatusOr<HostArray> ReadArray(const std::string& source);

enum class Format : std::uint8_t { kNpy, kNpz, kCsv, kBlob };

// By extension. Standard output takes .npy.
absl::StatusOr<Format> FormatForWriting(const std::string& path);

// Refuses what `format` cannot hold, before any work is done for it.
absl::Status CheckWritable(Format format, const TensorType& type);

// Only .npz takes several.
absl::Status WriteArrays(std::span<const NamedArray> arrays, const std::string& path);

}  // namespace tensoryard::formats
