#pragma once

#include "server/state.h"
#include "tensoryard/v1/session.pb.h"

namespace tensoryard::server {

// Moves replies from the outbox into `response` until it is empty or the message is large.
absl::Status CollectReplies(const Caller& caller, Outbox& outbox, v1::RunResponse& response);

}  // namespace tensoryard::server
