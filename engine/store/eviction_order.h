#pragma once

#include <list>
#include <memory>
#include <optional>

#include "engine/backend/account.h"
#include "engine/core/mutex.h"

namespace tensoryard {

class Contents;

// The versions of names that are both in memory and on disk, least recently used first.
// Thread-safe; must outlive those versions.
class EvictionOrder {
 public:
  struct Member {
    std::weak_ptr<Contents> contents;
    const Account* owner;
  };
  // A member's position in the list. Only EvictionOrder may read or change it.
  using Place = std::optional<std::list<Member>::iterator>;

  void PutLast(Member member, Place& place);
  void Remove(Place& place);

  // Evicts one version from memory, and returns whether it did. If `owner` is not null, only that
  // account's versions are considered.
  bool EvictOne(const Account* owner);

 private:
  Mutex mutex_;
  std::list<Member> members_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard
