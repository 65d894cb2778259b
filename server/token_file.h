#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/secret.h"

namespace tensoryard::server {

struct TenantToken {
  std::string tenant;
  Secret token;
};

// Lines of TENANT TOKEN, blank lines, and comments from a "#" that starts a word. Errors give line
// numbers and never contents, any of which might be a token.
absl::StatusOr<std::vector<TenantToken>> ParseTokenFile(std::string_view text);

}  // namespace tensoryard::server
