#pragma once

#include "cli/invocation.h"
#include "client/client.h"

namespace tensoryard::cli {

// Redraws the tenant's activity until q is pressed. If the output is not a terminal, it prints a
// report after each interval, and by default only one.
absl::Status RunTop(const Invocation& invocation, const client::Session& session,
                    const std::string& address);

}  // namespace tensoryard::cli
