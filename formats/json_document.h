#pragma once

// JSON to and from text, without exceptions.

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tensoryard::formats {

using Json = nlohmann::json;

// Refuses an object that has a key twice, since one of its values would be lost, and nesting deep
// enough to overflow the stack of whatever walks the result.
absl::StatusOr<Json> ParseJson(std::string_view text);

// Bytes that are not UTF-8 become U+FFFD.
std::string JsonText(const Json& json);

}  // namespace tensoryard::formats
