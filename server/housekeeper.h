#pragma once

#include <thread>

#include "server/state.h"

namespace tensoryard::server {

// Starts a thread that does the chore a few times a second, until the thread is told to stop.
std::jthread RepeatInBackground(absl::AnyInvocable<void(const std::stop_token&)> chore);

// A thread that, until it is destroyed, ends expired sessions and stalled transfers and gives idle
// memory back.
std::jthread StartHousekeeper(Daemon& daemon);

}  // namespace tensoryard::server
