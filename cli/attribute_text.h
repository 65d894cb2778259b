#pragma once

#include "absl/status/statusor.h"
#include "cli/invocation.h"
#include "engine/core/attributes.h"

namespace tensoryard::cli {

// Reads each of the invocation's attributes as the type that `op` gives it.
absl::StatusOr<Attributes> ReadAttributes(const OpInfo& op, const Invocation& invocation);

}  // namespace tensoryard::cli
