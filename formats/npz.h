#pragma once

// NumPy's .npz format: a zip archive of .npy files. Metadata is JSON in the archive's comment,
// where NumPy does not take it for an array.

#include <span>
#include <string>

#include "formats/foreign_files.h"
#include "formats/input_group.h"
#include "formats/output_file.h"

namespace tensoryard::formats {

// `source` is used only in the advice for an archive that is not .npz.
absl::StatusOr<InputGroup> ReadNpz(InputFile& file, const KeyedPath& source);

// Replaces `path` atomically.
absl::Status WriteNpz(std::span<const OutputArray> arrays, const Metadata& metadata, bool deflate,
                      const std::string& path);
// Writes to a pipe or a compressed file. An archive is not written in order, so this goes through a
// temporary file.
absl::Status WriteNpz(std::span<const OutputArray> arrays, const Metadata& metadata, bool deflate,
                      OutputFile& file);

}  // namespace tensoryard::formats
