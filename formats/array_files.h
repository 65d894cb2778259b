#pragma once

// Arrays to and from files of any format that we know.

#include <cstdint>
#include <span>
#include <string>

#include "formats/compression.h"
#include "formats/input_group.h"
#include "formats/read_options.h"

namespace tensoryard::formats {

enum class Format : std::uint8_t {
  kNpy,
  kNpz,
  kSafetensors,
  kRaw,
  kBlob,
  kMatrixMarket,
  kJson,
  kCsv,
  kTsv,
  kSpaced
};

// Returns the format of a path, or of a bare extension such as "csv". Either may have .gz or .zst
// after it.
std::optional<Format> FormatByExtension(std::string_view path);
// Returns the known extensions, without their dots.
std::vector<std::string> Extensions();

// Whether ReadGroup takes `source` as raw binary. `has_shape` says whether the user gave a shape.
bool IsRaw(const std::string& source, bool has_shape);

// Opens the arrays in `source`, which is a path, "FILE:KEY" or "-". Unless the file is raw, its
// contents tell its format and whether it is compressed. Errors, notes, and the errors of each
// array's `fill` start with the file's name. "FILE:KEY" gives a group of one, which is not keyed.
absl::StatusOr<InputGroup> ReadGroup(const std::string& source, const ReadOptions& options);

// Where to write arrays, and in which format.
struct Destination {
  std::string path;
  Format format = Format::kNpy;
  bool deflate = false;
  Compression compression = Compression::kNone;
  // Only a format that holds several arrays keeps this.
  Metadata metadata;
  // Whether the arrays are the names under a prefix. A sparse matrix among those, or among any
  // several arrays, is written as its packed bytes.
  bool keeps_names = false;

  bool is_text() const {
    const bool is_table =
        format == Format::kCsv || format == Format::kTsv || format == Format::kSpaced;
    return (is_table || format == Format::kJson || format == Format::kMatrixMarket) &&
           compression == Compression::kNone;
  }
  bool holds_sparse() const { return format == Format::kNpz || format == Format::kMatrixMarket; }
  bool holds_several() const { return format == Format::kNpz || format == Format::kSafetensors; }
};

// Writes the arrays. If the format cannot hold them, it fails before writing anything, and names a
// format that can.
absl::Status WriteArrays(std::span<const OutputArray> arrays, const Destination& destination);

}  // namespace tensoryard::formats
