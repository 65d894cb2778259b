#include "engine/store/eviction_order.h"

#include <algorithm>

#include "engine/store/contents.h"

namespace tensoryard {

void EvictionOrder::PutLast(Member member, Place& place) {
  const MutexLock lock(mutex_);
  if (place) {
    members_.splice(members_.end(), members_, *place);
  } else {
    place = members_.insert(members_.end(), std::move(member));
  }
}

void EvictionOrder::Remove(Place& place) {
  const MutexLock lock(mutex_);
  if (place) members_.erase(*place);
  place.reset();
}

bool EvictionOrder::EvictOne(const Account* owner) {
  const auto qualifies = [&](const Member& each) {
    return owner == nullptr || each.owner == owner;
  };
  MutexLock lock(mutex_);
  for (std::size_t tries = members_.size(); tries > 0; --tries) {
    const auto oldest = std::ranges::find_if(members_, qualifies);
    if (oldest == members_.end()) break;
    // One that cannot go is in use, and so belongs at the back.
    members_.splice(members_.end(), members_, oldest);
    const std::weak_ptr<Contents> candidate = oldest->contents;
    lock.unlock();
    if (const auto contents = candidate.lock(); contents != nullptr && contents->Evict())
      return true;
    lock.lock();
  }
  return false;
}

}  // namespace tensoryard
