#pragma once

#include <functional>
#include <set>
#include <string>

#include "engine/store/name_store.h"

namespace tensoryard {

// The work on one tenant's names that no client asks for: deleting those that have expired, and
// compacting those on disk. For one thread at a time.
class Upkeep {
 public:
  using OnExpiry = std::function<void(const std::string& name)>;

  // `on_expiry` is told of each name that is deleted.
  Upkeep(NameStore& names, OnExpiry on_expiry) : names_(names), on_expiry_(std::move(on_expiry)) {}

  // Does a bounded amount of that work, and returns whether more is waiting. After an error it
  // skips the name that failed, and returns to it when the name next changes. A name with a damaged
  // file is tried again without that file.
  absl::StatusOr<bool> Step(Streams& streams);

 private:
  absl::StatusOr<bool> DeleteExpired(Streams& streams);
  // Returns whether it compacted anything.
  absl::StatusOr<bool> Compact(const std::string& name, Stream& host);

  NameStore& names_;
  const OnExpiry on_expiry_;
  // The names that are still to be tried for compaction. When none is left, it is refilled with the
  // names that have changed, and with `unfinished_`: those that were compacted or found damaged.
  std::set<std::string> due_;
  std::set<std::string> unfinished_;
};

}  // namespace tensoryard
