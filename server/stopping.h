#pragma once

#include "engine/core/descriptor.h"
#include "server/flags.h"
#include "server/listening/grpc_server.h"

namespace tensoryard::server {

// Must come before any thread starts, so that all of them inherit the mask.
Descriptor CatchSignals();

// Keeps the settings up to date, and returns when the daemon has ended its sessions and calls:
// after a signal and a time to drain, when a private daemon's input closes, or with an error when a
// device has failed for good.
absl::Status RunUntilStopped(Daemon& daemon, Settings& settings, GrpcServer& server,
                             const Descriptor& signals, const Flags& flags);

}  // namespace tensoryard::server
