#pragma once

#include <functional>
#include <string>
#include <vector>

#include "formats/arrays.h"
#include "formats/sparse_entries.h"

namespace tensoryard::formats {

// The arrays of one file. A pipe can be read only once, so they are opened in their order here, and
// each is read to its end before the next is opened. Any of them may be left out.
struct InputGroup {
  // One array of the file.
  struct Member {
    std::string key;
    // This may be called at any time, and reads no elements.
    std::function<absl::StatusOr<TensorType>()> type;
    std::function<absl::StatusOr<InputArray>()> open;
  };

  std::vector<Member> members;
  // False for a format that holds one array, and has no name for it.
  bool is_keyed = true;
  // Set if the file is a sparse matrix. Its one member then makes that dense, and uses it up.
  std::shared_ptr<SparseEntries> sparse;
  // Whether it stays sparse where it can. A coordinate .mtx has always been made dense.
  bool prefers_sparse = false;
  Metadata metadata;
  // The file's name in messages.
  std::string label;
  // Messages that tell the user what was skipped.
  std::vector<std::string> notes;
  // Checks any remaining checksums. Call it after the last read, before trusting what was read.
  std::function<absl::Status()> verify = absl::OkStatus;
};

// Wraps an array that has been opened already.
InputGroup::Member OpenedMember(std::string key, absl::StatusOr<InputArray> array);
// Makes the group for a format that holds one array.
absl::StatusOr<InputGroup> GroupOfOne(absl::StatusOr<InputArray> array);
absl::StatusOr<InputGroup> GroupOfSparse(absl::StatusOr<SparseEntries> matrix);

// Opens the member with this key, or for an empty key the only one. Reading its last byte verifies
// the file.
absl::StatusOr<InputArray> PickArray(const InputGroup& group, const std::string& key);

// Returns the group with `label` before each of its errors and notes. With `names_keys`, an array's
// errors and notes also get its key.
InputGroup Labelled(InputGroup group, const std::string& label, bool names_keys);

}  // namespace tensoryard::formats
