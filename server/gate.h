#pragma once

#include <grpcpp/server_context.h>

#include <map>
#include <string>
#include <vector>

#include "server/secret.h"
#include "server/state.h"

namespace tensoryard::server {

// The one tenant of a daemon without tokens.
inline constexpr std::string_view kDefaultTenant = "default";

// Decides whose call a call is. Thread-safe.
class Gate {
 public:
  // Adds the tenants of `token_file` to the daemon; with an empty path, the default one.
  static absl::StatusOr<Gate> Create(Daemon& daemon, const std::string& token_file,
                                     const std::map<std::string, std::int64_t>& quotas);

  absl::StatusOr<State*> Admit(const grpc::CallbackServerContext& context) const;

 private:
  State* everyone_ = nullptr;
  std::vector<std::pair<Secret, State*>> tokens_;
};

}  // namespace tensoryard::server
