#pragma once

#include "formats/arrays.h"
#include "formats/read_options.h"

namespace tensoryard::formats {

// Reads a file of nothing but little-endian, row-major elements. Without a shape, it is a vector.
absl::StatusOr<InputArray> ReadRaw(std::shared_ptr<InputFile> file, const ReadOptions& options);

}  // namespace tensoryard::formats
