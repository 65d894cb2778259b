#pragma once

#include "formats/arrays.h"
#include "formats/read_options.h"

namespace tensoryard::formats {

// Little-endian, row-major elements and nothing else. Without a shape, a vector.
absl::StatusOr<InputArray> ReadRaw(std::shared_ptr<InputFile> file, const ReadOptions& options);

}  // namespace tensoryard::formats
