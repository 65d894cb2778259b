#pragma once

#include "engine/backend/device.h"
#include "engine/memory/eviction_order.h"

namespace tensoryard {

class Buffer;

// Tracks the buffers that are on the accelerator. When the accelerator fills, they are evicted to
// the host, least recently used first. Thread-safe; must outlive the buffers.
class Residency {
 public:
  // Evicting a smaller buffer would free too little to be worth keeping track of it.
  static constexpr std::int64_t kSmallestEvicted = 64 * kKiB;

  Residency(Device& accelerator, Device& host);

  Device& accelerator() const { return accelerator_; }
  Device& host() const { return host_; }
  EvictionOrder<Buffer>& order() { return order_; }

 private:
  Device& accelerator_;
  Device& host_;
  EvictionOrder<Buffer> order_;
};

}  // namespace tensoryard
