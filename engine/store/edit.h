#pragma once

#include <optional>

#include "engine/store/contents.h"

namespace tensoryard {

// A change, worked out: the old rows that stay, and the chunk that follows them.
struct Edit {
  NameInfo info;
  bool deletes = false;
  std::int64_t first_kept = 0;
  std::int64_t end_kept = 0;
  std::optional<Tensor> added;

  // With a data directory.
  std::shared_ptr<ChunkFile> file;
  Contents::Cut cut;
};

// What a change needs to know of a name that exists.
struct Existing {
  NameInfo info;
  // All of them for an accumulate, and the last chunk for an append.
  Contents rows;
};

// Leaves the version and the time to the caller. `operand` is null for a delete.
absl::StatusOr<Edit> PlanEdit(const Change& change, const Tensor* operand,
                              std::optional<Existing> existing, Streams& streams);

}  // namespace tensoryard
