#pragma once

#include <thread>

#include "server/state.h"

namespace tensoryard::server {

// Starts the thread that deletes expired names, and compacts and upgrades the data directory.
std::jthread StartCaretaker(Daemon& daemon);

}  // namespace tensoryard::server
