#pragma once

// Signs that the first row of a table names its columns with numbers, or that its first column
// names its rows with them.

#include <cstdint>
#include <span>
#include <vector>

#include "formats/table_sample.h"

namespace tensoryard::formats {

// Whether the row's cells, from `first_column` on, are 0, 1, 2 and so on, as pandas names columns.
bool NumbersItsColumns(const SampledRow& row, std::size_t first_column);
// Whether the first cells of two or more rows go up by one, from 0 or 1.
bool NumbersItsRows(std::span<const SampledRow> rows);

// Whether the first of two or more rows is unlike the rest in a way that headers are, as years or
// wavelengths above measurements are. `is_text` says which columns hold text, and those before
// `first_column` are left out.
bool StandsOutAsHeader(std::span<const SampledRow> rows, const std::vector<bool>& is_text,
                       std::size_t first_column);

enum class RowNames : std::uint8_t { kNo, kPerhaps, kYes };

// Whether a first column of numbers names the rows, given that the line above has a cell for every
// column but one. That is how R writes row names, but a title may have as many words by chance.
RowNames FirstColumnNamesRows(std::span<const SampledRow> rows, char separator);

}  // namespace tensoryard::formats
