#pragma once

// The one way in which a call changes names.

#include <span>
#include <vector>

#include "server/state.h"

namespace tensoryard::server {

// PERMISSION_DENIED for a read-only token, or for a name that is only shared with the caller.
absl::Status CheckMayChange(const Caller& caller, std::span<const Change> changes);

// As Session::Update, unless that check fails, and then `done` hears of it at once. The names that
// it removes go into the audit.
void ChangeNames(const Caller& caller, Session& session, std::vector<Change> changes,
                 Values operands, Callback<absl::StatusOr<NameInfos>> done);

}  // namespace tensoryard::server
