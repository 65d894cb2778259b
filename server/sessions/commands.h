#pragma once

#include "server/state.h"
#include "tensoryard/v1/session.pb.h"

namespace tensoryard::server {

// Queues the commands of `batch` that the session has not seen, moving their contents out. An error
// means that the batch as a whole is out of place; a bad command only fails its own results.
absl::Status ApplyBatch(const Caller& caller, ClientSession& session, v1::RunRequest& batch);

}  // namespace tensoryard::server
