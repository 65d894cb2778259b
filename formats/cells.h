#pragma once

// One cell of a table, as spreadsheets, pandas, R, MATLAB and Fortran spell it.

#include <optional>
#include <string_view>

#include "formats/numbers.h"

namespace tensoryard::formats {

// `decimal` is '.' or ','. The other may group thousands.
std::optional<Number> ReadCell(std::string_view cell, char decimal);

// With either decimal mark.
bool IsNumber(std::string_view cell);

// Empty, or a word for a missing value. R's NA is not one, since R also writes it for NaN.
// Fortran's asterisks and a spreadsheet's ### are, since they stand for a number that did not fit.
bool IsGap(std::string_view cell);

bool StartsWithSpreadsheetError(std::string_view text);

}  // namespace tensoryard::formats
