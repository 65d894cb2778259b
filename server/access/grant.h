#pragma once

#include <atomic>

#include "absl/status/status.h"

namespace tensoryard::server {

// What one token allows. Its calls and sessions hold this, so a reload reaches them. Thread-safe.
struct Grant {
  static absl::Status Revocation() { return absl::UnauthenticatedError("the token was revoked"); }

  std::atomic<bool> is_read_only = false;
  std::atomic<bool> is_revoked = false;
};

}  // namespace tensoryard::server
