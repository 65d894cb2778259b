#pragma once

// Detects a table's column separator and its decimal mark.

#include <span>

#include "absl/status/statusor.h"
#include "formats/read_options.h"
#include "formats/records.h"

namespace tensoryard::formats {

// How many records are sampled to work out a table's form.
inline constexpr int kSampledRecords = 200;

// Splits the text at the separator that the options or the file's "sep=" line give, or else at the
// one that leaves the most numbers.
Records SplitTable(std::string_view text, const ReadOptions& options);

// Finds the decimal mark in `body`, which starts at the first row of numbers. Fails if the only
// evidence is ambiguous cells such as "1,234".
absl::StatusOr<char> FindDecimalMark(Records body, std::span<const std::size_t> columns,
                                     const ReadOptions& options);

}  // namespace tensoryard::formats
