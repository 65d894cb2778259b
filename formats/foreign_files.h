#pragma once

// Files that people try and that the CLI does not read. Each error names the format, and says what
// to do instead, which for scientific formats is a line of Python.

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace tensoryard::formats {

// A file, and the key that followed its colon, if any.
struct KeyedPath {
  std::string path;
  std::string key;
};

// Fails if the file's first bytes or its extension show a foreign format.
absl::Status CheckNotForeign(const KeyedPath& source, std::string_view start);

// Fails if the source is a folder, such as a Zarr store.
absl::Status CheckNotFolder(const KeyedPath& source);

// Fails if an entry of this name shows that a zip archive is something other than .npz.
absl::Status CheckNotForeignEntry(const KeyedPath& source, std::string_view entry);

}  // namespace tensoryard::formats
