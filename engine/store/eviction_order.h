#pragma once

#include <list>
#include <memory>
#include <optional>

#include "engine/backend/account.h"
#include "engine/core/mutex.h"

namespace tensoryard {

class Contents;

// The versions of names that are both in memory and on disk, the longest unused first. Thread-safe;
// must outlive them.
class EvictionOrder {
 public:
  struct Member {
    std::weak_ptr<Contents> contents;
    const Account* owner;
  };
  // A member's place, which only the order may read or change.
  using Place = std::optional<std::list<Member>::iterator>;

  void PutLast(Member member, Place& place);
  void Remove(Place& place);

  // Leaves one version on disk only, and says whether it did. With an owner, it must be theirs.
  bool EvictOne(const Account* owner);

 private:
  Mutex mutex_;
  std::list<Member> members_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard
