#pragma once

#include "cli/invocation.h"
#include "client/client.h"

namespace tensoryard::cli {

// Redraws the tenant's activity until q is pressed. Away from a terminal, it prints a report for
// each interval, by default one.
absl::Status RunTop(const Invocation& invocation, const client::Session& session,
                    const std::string& address);

}  // namespace tensoryard::cli
