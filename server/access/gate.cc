#include "server/access/gate.h"

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"

namespace tensoryard::server {
namespace {

std::string ReadablePeer(std::string_view uri) {
  if (uri.starts_with("unix")) return "unix";
  return absl::StrReplaceAll(uri, {{"ipv4:", ""}, {"ipv6:", ""}, {"%5B", "["}, {"%5D", "]"}});
}

}  // namespace

void Gate::OpenToEveryone() {
  everyone_ = {&daemon_.FindOrAddTenant(std::string(kDefaultTenant)), std::make_shared<Grant>()};
}

int Gate::SetTokens(std::span<const TenantToken> tokens) {
  const std::shared_ptr<const Entries> old = entries();
  auto next = std::make_shared<Entries>();
  for (const TenantToken& each : tokens) {
    State* const state = &daemon_.FindOrAddTenant(each.tenant);
    const Entry* known = Find(*old, each.token);
    auto grant =
        known != nullptr && known->state == state ? known->grant : std::make_shared<Grant>();
    grant->is_read_only = each.is_read_only;
    next->emplace_back(each.token, Entry{state, std::move(grant)});
  }
  {
    const MutexLock lock(mutex_);
    entries_ = next;
  }

  int revoked = 0;
  for (const auto& [token, entry] : *old) {
    const Entry* kept = Find(*next, token);
    if (kept != nullptr && kept->grant == entry.grant) continue;
    entry.grant->is_revoked = true;
    ++revoked;
  }
  // A call or a session that comes too late for these two finds its grant revoked by itself.
  for (const auto& call : daemon_.calls.All()) call->EndIfRevoked();
  for (State* state : daemon_.tenants()) state->sessions.CloseRevoked();
  return revoked;
}

const Gate::Entry* Gate::Find(const Entries& entries, const Secret& token) {
  const Entry* found = nullptr;
  for (const auto& [each, entry] : entries) {
    if (each == token) found = &entry;
  }
  return found;
}

std::shared_ptr<const Gate::Entries> Gate::entries() const {
  const MutexLock lock(mutex_);
  return entries_;
}

absl::StatusOr<Gate::Entry> Gate::EntryFor(const grpc::CallbackServerContext& context) const {
  if (everyone_) return *everyone_;
  constexpr std::string_view kScheme = "Bearer ";
  const auto header = context.client_metadata().find("authorization");
  const std::string_view value =
      header == context.client_metadata().end()
          ? ""
          : std::string_view(header->second.data(), header->second.size());
  if (!absl::StartsWithIgnoreCase(value, kScheme)) {
    return absl::UnauthenticatedError("this server needs a bearer token; set TENSORYARD_TOKEN");
  }
  const std::shared_ptr<const Entries> known = entries();
  const Entry* found = Find(*known, Secret(value.substr(kScheme.size())));
  if (found == nullptr) return absl::UnauthenticatedError("the token is not valid");
  return *found;
}

absl::StatusOr<Caller> Gate::Admit(const grpc::CallbackServerContext& context) const {
  std::string peer = ReadablePeer(context.peer());
  absl::StatusOr<Entry> entry = EntryFor(context);
  if (entry.ok()) return Caller{*entry->state, std::move(entry->grant), std::move(peer)};
  ++daemon_.refused_tokens;
  daemon_.audit.Record("token_refused", /*tenant=*/"", peer,
                       {{"error", std::string(entry.status().message())}});
  return entry.status();
}

}  // namespace tensoryard::server
