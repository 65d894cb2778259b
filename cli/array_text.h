#pragma once

#include <string>

#include "client/client.h"

namespace tensoryard::cli {

// Formats an array for people, in aligned columns. Of a large array, only the edges are fetched and
// shown.
absl::StatusOr<std::string> ArrayAsText(const client::Array& array);

// Formats every element, as nested lists. Complex numbers are pairs; "NaN", "Infinity" and
// "-Infinity" are strings, as in protobuf's JSON.
std::string ValuesAsJson(const HostArray& array);

}  // namespace tensoryard::cli
