#pragma once

// One cell of a table, as spreadsheets, pandas, R, MATLAB and Fortran spell it.

#include <optional>
#include <string_view>

#include "formats/numbers.h"

namespace tensoryard::formats {

// `decimal` is the decimal mark, '.' or ','. The other of the two may group thousands.
std::optional<Number> ReadCell(std::string_view cell, char decimal);

// Whether the cell is a number with either decimal mark.
bool IsNumber(std::string_view cell);

// Whether the cell is empty or a word for a missing value. R's NA is not a gap, since R also writes
// it for NaN. Fortran's asterisks and a spreadsheet's ### are gaps, since they stand for a number
// that did not fit.
bool IsGap(std::string_view cell);

bool StartsWithSpreadsheetError(std::string_view text);

}  // namespace tensoryard::formats
