#pragma once

#include <string>

#include "cli/invocation.h"
#include "client/client.h"

namespace tensoryard::cli {

// Finds the usage errors that can be detected without a server.
absl::Status CheckUsage(const Invocation& invocation);

absl::Status RunCommand(const Invocation& invocation, const client::Session& session,
                        const std::string& address);

}  // namespace tensoryard::cli
