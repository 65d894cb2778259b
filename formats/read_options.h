#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/core/shape.h"

namespace tensoryard::formats {

// The user's options for what a file does not say about itself. Messages name them by the CLI's
// flags.
struct ReadOptions {
  // The dtype and the shape of raw binary. One extent may be -1. A complex dtype also says that a
  // table's "(1,234.5)" is a pair.
  std::optional<DType> dtype;
  std::optional<Shape> shape;

  // The most bytes that a compressed file may expand to, in place of the usual limit.
  std::optional<std::int64_t> max_expanded;

  // A space stands for any run of spaces and tabs.
  std::optional<char> separator;
  std::optional<char> decimal;
  std::int64_t skip_lines = 0;
  // Lines to leave out at the end. If this is set, even to zero, a last row of totals is no doubt.
  std::optional<std::int64_t> skip_footer;
  // The characters that start a comment, in place of the usual ones. There may be none.
  std::optional<std::string> comments;
  // Whether a row that has only separators is left out, and not read as gaps.
  bool skips_empty_rows = false;
  // Whether the first row that holds a number is a header.
  std::optional<bool> header;
  // The columns to read: names, numbers from 1, and ranges such as "2-5".
  std::vector<std::string> columns;
  // What an empty cell is read as.
  std::optional<double> gaps;
};

}  // namespace tensoryard::formats
