#pragma once

#include <algorithm>
#include <list>
#include <memory>
#include <optional>

#include "engine/backend/account.h"
#include "engine/core/mutex.h"

namespace tensoryard {

// Things that can give up their memory, least recently used first. Thread-safe; must outlive them.
template <typename T>
class EvictionOrder {
 public:
  struct Member {
    std::weak_ptr<T> thing;
    const Account* owner;
  };
  // A member's position in the list. Only EvictionOrder may read or change it.
  using Place = std::optional<typename std::list<Member>::iterator>;

  void PutLast(Member member, Place& place) {
    const MutexLock lock(mutex_);
    if (place) {
      members_.splice(members_.end(), members_, *place);
    } else {
      place = members_.insert(members_.end(), std::move(member));
    }
  }

  void Remove(Place& place) {
    const MutexLock lock(mutex_);
    if (place) members_.erase(*place);
    place.reset();
  }

  // Calls `Evict(arguments...)` on one member after another, and returns whether any agreed. If
  // `owner` is not null, only that account's members are asked.
  template <typename... Arguments>
  bool EvictOne(const Account* owner, Arguments&... arguments) {
    const auto qualifies = [&](const Member& each) {
      return owner == nullptr || each.owner == owner;
    };
    MutexLock lock(mutex_);
    for (std::size_t tries = members_.size(); tries > 0; --tries) {
      const auto oldest = std::ranges::find_if(members_, qualifies);
      if (oldest == members_.end()) break;
      // One that cannot go is in use, and so belongs at the back.
      members_.splice(members_.end(), members_, oldest);
      const std::weak_ptr<T> candidate = oldest->thing;
      lock.unlock();
      if (const auto thing = candidate.lock(); thing != nullptr && thing->Evict(arguments...))
        return true;
      lock.lock();
    }
    return false;
  }

 private:
  Mutex mutex_;
  std::list<Member> members_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard
