#pragma once

// A checkpoint in several files, with an index such as model.safetensors.index.json.

#include <string>

#include "absl/functional/function_ref.h"
#include "formats/input_group.h"
#include "formats/json_document.h"

namespace tensoryard::formats {

bool IsShardIndex(const Json& document);

using OpenShard = absl::FunctionRef<absl::StatusOr<InputGroup>(const std::string& path)>;

// The arrays that the index lists, with the metadata of all their files. Every file is opened
// first, so that a missing one fails before anything is sent.
absl::StatusOr<InputGroup> ReadShards(const Json& index, const std::string& index_path,
                                      OpenShard open);

}  // namespace tensoryard::formats
