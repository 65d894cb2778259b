#pragma once

// The key-value text that a file of many arrays keeps beside them. Once the arrays are stored, it
// lives in their names' attrs.

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tensoryard::formats {

using Metadata = std::map<std::string, std::string>;

// Formats the metadata as a JSON object.
std::string MetadataAsJson(const Metadata& metadata);
// Returns the members of a JSON object, keeping those that are not strings as JSON text. Any text
// that is not an object gives no members.
Metadata MetadataFromJson(std::string_view text);

// Returns a stored name's attrs with the member "metadata" added, unless they have one.
absl::StatusOr<std::string> AttrsWithMetadata(const std::optional<std::string>& attrs,
                                              const Metadata& metadata);
Metadata MetadataInAttrs(std::string_view attrs);

}  // namespace tensoryard::formats
