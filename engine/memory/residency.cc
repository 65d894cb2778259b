#include "engine/memory/residency.h"

#include "engine/memory/buffer.h"

namespace tensoryard {

Residency::Residency(Device& accelerator, Device& host) : accelerator_(accelerator), host_(host) {
  accelerator.set_reclaim(
      [this](Stream& stream, const Account* owner) { return order_.EvictOne(owner, stream); });
}

}  // namespace tensoryard
