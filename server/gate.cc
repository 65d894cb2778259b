#include "server/gate.h"

#include "absl/strings/match.h"
#include "engine/core/status.h"
#include "proto/transport.h"
#include "server/token_file.h"

namespace tensoryard::server {

absl::StatusOr<Gate> Gate::Create(Daemon& daemon, const std::string& token_file,
                                  const std::map<std::string, std::int64_t>& quotas) {
  Gate gate;
  std::map<std::string, State*> tenants;
  const auto tenant = [&](const std::string& name) {
    State*& state = tenants[name];
    if (state == nullptr)
      state = &daemon.AddTenant(name, quotas.contains(name) ? quotas.at(name) : Account::kNoQuota);
    return state;
  };
  if (token_file.empty()) {
    gate.everyone_ = tenant(std::string(kDefaultTenant));
  } else {
    TY_ASSIGN_OR_RETURN(const std::string text, wire::ReadCredentialFile(token_file));
    const auto tokens = ParseTokenFile(text);
    if (!tokens.ok()) return WithContext("the token file " + Quoted(token_file), tokens.status());
    for (const auto& [name, token] : *tokens) gate.tokens_.emplace_back(token, tenant(name));
  }
  for (const auto& [name, bytes] : quotas) {
    if (!tenants.contains(name))
      return InvalidArgument("--quota names %s, which is no tenant", Quoted(name));
  }
  return gate;
}

absl::StatusOr<State*> Gate::Admit(const grpc::CallbackServerContext& context) const {
  if (everyone_ != nullptr) return everyone_;
  constexpr std::string_view kScheme = "Bearer ";
  const auto header = context.client_metadata().find("authorization");
  const std::string_view value =
      header == context.client_metadata().end()
          ? ""
          : std::string_view(header->second.data(), header->second.size());
  if (!absl::StartsWithIgnoreCase(value, kScheme)) {
    return absl::UnauthenticatedError("this server needs a bearer token; set TENSORYARD_TOKEN");
  }
  const Secret offered(value.substr(kScheme.size()));
  State* found = nullptr;
  for (const auto& [token, state] : tokens_) {
    if (token == offered) found = state;
  }
  if (found == nullptr) return absl::UnauthenticatedError("the token is not valid");
  return found;
}

}  // namespace tensoryard::server
