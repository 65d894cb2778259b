#pragma once

// Which marks a table separates its columns and its decimals with.

#include <span>

#include "absl/status/statusor.h"
#include "formats/read_options.h"
#include "formats/records.h"

namespace tensoryard::formats {

// How many records show what a table is like.
inline constexpr int kSampledRecords = 200;

// With the separator that the options or the file name, or else the one that leaves most numbers.
Records SplitTable(std::string_view text, const ReadOptions& options);

// `body` starts at the numbers. Fails if only cells such as "1,234" could tell.
absl::StatusOr<char> FindDecimalMark(Records body, std::span<const std::size_t> columns,
                                     const ReadOptions& options);

}  // namespace tensoryard::formats
