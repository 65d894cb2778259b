#pragma once

#include "engine/backend/device.h"

namespace tensoryard::server {

// Counts the daemon's heap against the host's memory limit, once it outgrows a small allowance.
// That happens with hundreds of connections, since gRPC keeps a read buffer of megabytes for each.
void AccountForHeap(Device& host);

// Returns the heap's freed memory to the system at once, if there is much of it. The threads that
// call this share an arena from then on, so that each reuses what the others have freed.
void TrimHeap();

}  // namespace tensoryard::server
