#pragma once

#include <string_view>

#include "engine/core/host_array.h"

namespace tensoryard::formats {

// Reads a number, or nested lists such as "[[1, 2], [3, 4.5]]". The dtype is the one NumPy picks.
absl::StatusOr<HostArray> ParseLiteral(std::string_view text);

}  // namespace tensoryard::formats
