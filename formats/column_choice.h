#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace tensoryard::formats {

// The columns, from 0, that ReadOptions::columns picks. A name wins over a number.
absl::StatusOr<std::vector<std::size_t>> ChooseColumns(std::span<const std::string> choices,
                                                       std::span<const std::string> names,
                                                       std::size_t width);

}  // namespace tensoryard::formats
