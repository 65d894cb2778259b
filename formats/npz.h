#pragma once

// NumPy's .npz format: a zip archive of .npy files.

#include <span>
#include <string>

#include "formats/arrays.h"

namespace tensoryard::formats {

absl::StatusOr<InputArray> ReadNpz(InputFile& file, const std::string& key);

// Replaces `path` whole, or not at all.
absl::Status WriteNpz(std::span<const OutputArray> arrays, const std::string& path, bool deflate);

}  // namespace tensoryard::formats
