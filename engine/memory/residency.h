#pragma once

#include <list>
#include <memory>

#include "engine/backend/device.h"
#include "engine/core/mutex.h"

namespace tensoryard {

class Buffer;

// Tracks the buffers that are on the accelerator. When the accelerator fills, they are evicted to
// the host, least recently used first. Thread-safe; must outlive the buffers.
class Residency {
 public:
  // Evicting a smaller buffer would free too little to be worth keeping track of it.
  static constexpr std::int64_t kSmallestEvicted = 64 * kKiB;

  struct Resident {
    std::weak_ptr<Buffer> buffer;
    const Account* owner;
  };
  using Entry = std::list<Resident>::iterator;

  Residency(Device& accelerator, Device& host);

  Device& accelerator() const { return accelerator_; }
  Device& host() const { return host_; }

  Entry Add(Resident resident);
  void Touch(Entry entry);
  void Remove(Entry entry);

 private:
  bool EvictOne(Stream& stream, const Account* owner);

  Device& accelerator_;
  Device& host_;
  Mutex mutex_;
  std::list<Resident> residents_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard
