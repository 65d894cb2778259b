#pragma once

#include <string>

#include "client/client.h"

namespace tensoryard::cli {

// For people: aligned columns, and only the edges of a large array, which are all that is fetched.
absl::StatusOr<std::string> ArrayAsText(const client::Array& array);

// Every element, as nested lists. Complex numbers are pairs; "NaN", "Infinity" and "-Infinity" are
// strings, as in protobuf's JSON.
std::string ValuesAsJson(const HostArray& array);

}  // namespace tensoryard::cli
