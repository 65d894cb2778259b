#pragma once

// The text that a file of many arrays keeps beside them, and where it lives once they are stored.

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tensoryard::formats {

using Metadata = std::map<std::string, std::string>;

// As a JSON object.
std::string MetadataAsJson(const Metadata& metadata);
// The members of a JSON object, with those that are not strings kept as their JSON. Any other text
// gives none.
Metadata MetadataFromJson(std::string_view text);

// A stored name's attrs, with the member "metadata" added unless they have one.
absl::StatusOr<std::string> AttrsWithMetadata(const std::optional<std::string>& attrs,
                                              const Metadata& metadata);
Metadata MetadataInAttrs(std::string_view attrs);

}  // namespace tensoryard::formats
