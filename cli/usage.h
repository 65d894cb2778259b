#pragma once

#include "absl/status/status.h"
#include "absl/strings/cord.h"

namespace tensoryard::cli {

inline constexpr int kFailureExit = 1;
inline constexpr int kUsageExit = 2;
inline constexpr std::string_view kUsagePayload = "tensoryard/usage";

// Marks an error as the user's misuse of the command line, and not a failed operation.
inline absl::Status AsUsageError(absl::Status status) {
  if (!status.ok()) status.SetPayload(kUsagePayload, absl::Cord());
  return status;
}

inline bool IsUsageError(const absl::Status& status) {
  return status.GetPayload(kUsagePayload).has_value();
}

}  // namespace tensoryard::cli
