#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/read_options.h"
#include "formats/table_sample.h"

namespace tensoryard::formats {

// Where a table's rows of numbers begin, and what its columns hold.
struct TableStart {
  // Which columns mostly hold text. Its size is the table's width.
  std::vector<bool> is_text;
  // The first of the sampled rows that is not a title or a header.
  std::size_t row = 0;
};

// `rows` are the sample of `records`. Fails if the first row could be a header or numbers.
absl::StatusOr<TableStart> FindTableStart(const Records& records, std::span<const SampledRow> rows,
                                          const ReadOptions& options);

}  // namespace tensoryard::formats
