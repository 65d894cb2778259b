#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace tensoryard::formats {

// Returns the columns, counted from 0, that ReadOptions::columns picks. A choice that is both a
// column's name and a number is taken as the name.
absl::StatusOr<std::vector<std::size_t>> ChooseColumns(std::span<const std::string> choices,
                                                       std::span<const std::string> names,
                                                       std::size_t width);

}  // namespace tensoryard::formats
