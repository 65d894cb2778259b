#pragma once

#include <thread>

#include "server/state.h"

namespace tensoryard::server {

// A thread that, until it is destroyed, ends expired sessions and stalled transfers and gives idle
// memory back.
std::jthread StartHousekeeper(Daemon& daemon);

}  // namespace tensoryard::server
