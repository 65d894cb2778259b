#pragma once

// One cell of a table, as spreadsheets, pandas, R, MATLAB and Fortran spell it.

#include <optional>
#include <string_view>

#include "formats/numbers.h"

namespace tensoryard::formats {

// `decimal` is '.' or ','. The other may group thousands.
std::optional<Number> ReadCell(std::string_view cell, char decimal);

// Empty, or a word for a missing value. R's NA is not one, since R also writes it for NaN.
bool IsGap(std::string_view cell);

bool StartsWithSpreadsheetError(std::string_view text);

}  // namespace tensoryard::formats
