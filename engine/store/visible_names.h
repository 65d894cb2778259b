#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/store/name_store.h"
#include "engine/store/shares.h"

namespace tensoryard {

// The names that one tenant may read: its own, and the shared ones. Any text that is not a shared
// name is looked up among its own, so no answer tells what else another tenant has. Names are taken
// and given as the reader spells them. Thread-safe.
class VisibleNames {
 public:
  using Watches = std::vector<std::shared_ptr<NameStore::Watch>>;

  VisibleNames(NameStore& own, const Shares& shares) : own_(own), shares_(shares) {}

  // Returns snapshots, which later changes do not affect. Each tenant's names are taken at one
  // moment. Fails with DEADLINE_EXCEEDED if a name is not yet as new as is wanted.
  absl::StatusOr<std::vector<Stored>> Snapshot(std::span<const Wanted> wanted) const;

  // Both return the first `limit` names that start with `prefix`, in order. List starts after the
  // name `after`. Shared names are included only if the prefix begins with their tenant and its
  // colon.
  std::vector<Stored> SnapshotAll(std::string_view prefix, std::size_t limit) const;
  std::vector<NameInfo> List(std::string_view prefix, std::string_view after,
                             std::size_t limit) const;

  // Calls `ready`, which must not block, once every name has its wanted version. Dropping the
  // result cancels the wait.
  Watches WhenNewer(std::span<const Wanted> wanted, std::function<void()> ready) const;

  // Fails with PERMISSION_DENIED if one of the changes is to a shared name.
  absl::Status CheckOwn(std::span<const Change> changes) const;

  // Returns the name to load when the program that is stored as `program` asks for `name`. In a
  // shared program, a name that the program's owner shares is the owner's. Any other is the
  // caller's.
  std::string InProgram(std::string_view program, const std::string& name) const;

 private:
  // Those of a group's names that one store has.
  struct Part {
    std::vector<Wanted> wanted;       // As that store spells them.
    std::vector<std::size_t> places;  // In the group.
  };

  bool IsShared(std::string_view name) const;
  std::map<NameStore*, Part> ByStore(std::span<const Wanted> wanted) const;
  // `convert` makes an entry of the result from each name that List would give.
  template <typename Convert>
  auto Collect(std::string_view prefix, std::string_view after, std::size_t limit,
               Convert convert) const;

  NameStore& own_;
  const Shares& shares_;
};

}  // namespace tensoryard
