#pragma once

#include "engine/backend/device.h"

namespace tensoryard::server {

// Counts the daemon's heap against the host's memory limit, where it outgrows a small allowance. It
// does with hundreds of connections, since gRPC keeps a read buffer of megabytes for each.
void AccountForHeap(Device& host);

}  // namespace tensoryard::server
