#include "engine/memory/residency.h"

#include <algorithm>

#include "engine/memory/buffer.h"

namespace tensoryard {

Residency::Residency(Device& accelerator, Device& host) : accelerator_(accelerator), host_(host) {
  accelerator.set_reclaim(
      [this](Stream& stream, const Account* owner) { return EvictOne(stream, owner); });
}

Residency::Entry Residency::Add(Resident resident) {
  const MutexLock lock(mutex_);
  return residents_.insert(residents_.end(), std::move(resident));
}

void Residency::Touch(Entry entry) {
  const MutexLock lock(mutex_);
  residents_.splice(residents_.end(), residents_, entry);
}

void Residency::Remove(Entry entry) {
  const MutexLock lock(mutex_);
  residents_.erase(entry);
}

bool Residency::EvictOne(Stream& stream, const Account* owner) {
  const auto qualifies = [&](const Resident& each) {
    return owner == nullptr || each.owner == owner;
  };
  MutexLock lock(mutex_);
  for (std::size_t tries = residents_.size(); tries > 0; --tries) {
    const auto oldest = std::ranges::find_if(residents_, qualifies);
    if (oldest == residents_.end()) break;
    // One that cannot go is in use, and so belongs at the back.
    residents_.splice(residents_.end(), residents_, oldest);
    const std::weak_ptr<Buffer> candidate = oldest->buffer;
    lock.unlock();
    if (const auto buffer = candidate.lock(); buffer != nullptr && buffer->Evict(stream))
      return true;
    lock.lock();
  }
  return false;
}

}  // namespace tensoryard
