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

// Of a path, or of a bare extension such as "csv". Either may have .gz or .zst after it.
std::optional<Format> FormatByExtension(std::string_view path);
// Without their dots.
std::vector<std::string> Extensions();

// Whether ReadGroup takes `source` as raw binary, if there is a shape for it or not.
bool IsRaw(const std::string& source, bool has_shape);

// `source` is a path, "FILE:KEY" or "-". Unless it is raw, its contents tell its format and whether
// it is compressed. Errors, notes, and the errors of each array's `fill` start with its name.
// "FILE:KEY" gives a group of one, which is not keyed.
absl::StatusOr<InputGroup> ReadGroup(const std::string& source, const ReadOptions& options);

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

// Refuses what the format cannot hold, and names one that can, before anything is written.
absl::Status WriteArrays(std::span<const OutputArray> arrays, const Destination& destination);

}  // namespace tensoryard::formats
