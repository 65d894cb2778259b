#pragma once

#include <string>

#include "cli/invocation.h"
#include "client/client.h"

namespace tensoryard::cli {

// What can be known to be wrong usage without a server.
absl::Status CheckUsage(const Invocation& invocation);

absl::Status RunCommand(const Invocation& invocation, const client::Session& session,
                        const std::string& address);

}  // namespace tensoryard::cli
