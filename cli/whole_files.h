#pragma once

// A file of many tensors, to and from the names under a prefix, or to another such file.

#include <span>
#include <string>
#include <vector>

#include "cli/operands.h"
#include "cli/printer.h"
#include "formats/input_group.h"

namespace tensoryard::cli {

// Uploads each of a file's arrays, and adds a change for it. Each change is a copy of `model` with
// the array as its value and the array's key after its name. A store keeps the file's metadata in
// the names' attrs.
absl::Status AddChanges(const formats::InputGroup& group, const client::Change& model,
                        const OperandReader& reader, std::vector<client::Change>& changes);

// Tells the user if the prefix has other names than those that were just stored, such as ones left
// from a larger checkpoint.
void NoteOtherNames(const std::string& prefix, std::span<const client::Change> stored,
                    const client::Session& session);

struct LoadedNames {
  std::vector<client::Result> arrays;
  formats::Metadata metadata;
};

// Loads the names under a prefix at one moment, and with `with_metadata` also the metadata that was
// stored with them.
absl::StatusOr<LoadedNames> LoadPrefix(const std::string& prefix, bool with_metadata,
                                       const client::Session& session);

// Writes a file's arrays to the invocation's output, whose format must hold several. They go
// through the server one at a time, so only the largest has to fit there.
absl::Status ConvertGroup(const formats::InputGroup& group, const Attributes& attributes,
                          const OperandReader& reader, Printer& printer);

}  // namespace tensoryard::cli
