#pragma once

// `tensoryard backup` and `tensoryard restore`. Each prints what it did.

#include <string>
#include <string_view>

#include "cli/invocation.h"
#include "client/client.h"
#include "engine/core/byte_units.h"

namespace tensoryard::cli {

// A restore builds a tensor that does not fit in the server's memory under this temporary name.
// Backups leave the name out.
inline constexpr std::string_view kNameBeingRestored = "tensoryard.restoring";

// Returns text such as "3 names of 1.5 GiB".
inline std::string NamesOf(std::int64_t names, std::int64_t bytes) {
  return absl::StrFormat("%d name%s of %s", names, names == 1 ? "" : "s", FormatBytes(bytes));
}

// `address` and `options` are those of the session.
absl::Status RunBackup(const Invocation& invocation, const client::Session& session,
                       const std::string& address, const client::ConnectOptions& options);
absl::Status RunRestore(const Invocation& invocation, const client::Session& session);
// For `restore --check`, which needs no server.
absl::Status CheckBackup(const Invocation& invocation);

}  // namespace tensoryard::cli
