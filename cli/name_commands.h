#pragma once

#include "cli/invocation.h"
#include "client/client.h"

namespace tensoryard::cli {

// These two are for the commands that change, fetch, list or delete stored tensors. The first does
// nothing for any other command.
absl::Status CheckNameUsage(const Invocation& invocation);
absl::Status RunNameCommand(const Invocation& invocation, const client::Session& session);

}  // namespace tensoryard::cli
