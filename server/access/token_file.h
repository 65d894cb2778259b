#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/access/secret.h"

namespace tensoryard::server {

// One line of a token file.
struct TenantToken {
  std::string tenant;
  Secret token;
  bool is_read_only = false;
};

// Lines of TENANT TOKEN or TENANT TOKEN read-only, blank lines, and comments from a "#" that starts
// a word. Errors give line numbers and never contents, any of which might be a token.
absl::StatusOr<std::vector<TenantToken>> ParseTokenFile(std::string_view text);

}  // namespace tensoryard::server
