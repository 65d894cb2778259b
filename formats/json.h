#pragma once

#include "formats/arrays.h"
#include "formats/output_file.h"
#include "formats/read_options.h"

namespace tensoryard::formats {

// Reads nested arrays, in the dtype that NumPy would pick; one member of an object, by `key`; or
// what the CLI's --json prints.
absl::StatusOr<InputArray> ReadJson(std::string_view text, const std::string& key,
                                    const ReadOptions& options);

// As nested arrays. NaN and Inf are strings, since JSON has no such numbers.
absl::Status WriteJson(const OutputArray& array, OutputFile& file);

}  // namespace tensoryard::formats
