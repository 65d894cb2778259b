#pragma once

#include "formats/input_group.h"
#include "formats/json_document.h"
#include "formats/output_file.h"
#include "formats/read_options.h"

namespace tensoryard::formats {

// Like ParseJson, but also takes NaN and Infinity without quotes, as Python writes them.
absl::StatusOr<Json> ParseJsonWithNonFinite(std::string_view text);

// Reads nested arrays, in the dtype that NumPy would pick; an object of them; or what the CLI's
// --json prints.
absl::StatusOr<InputGroup> ReadJson(const Json& root, const ReadOptions& options);

// Writes nested arrays. NaN and Inf are strings, since JSON has no such numbers.
absl::Status WriteJson(const OutputArray& array, OutputFile& file);

}  // namespace tensoryard::formats
