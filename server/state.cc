#include "server/state.h"

namespace tensoryard::server {

State::State(Daemon& shared, Tenant& tenant)
    : shared(shared),
      engine(shared.engine),
      tenant(tenant),
      sessions(engine, tenant, shared.audit) {}

void Caller::Record(std::string_view event, Audit::Fields details) const {
  state.shared.audit.Record(event, state.name(), peer, std::move(details));
}

void Caller::NoteFailure(const absl::Status& error) const {
  using enum absl::StatusCode;
  ++state.failures[static_cast<int>(error.code())];
  // The other codes are for a program's own mistakes, and for how it waits and tries again.
  constexpr std::array kLogged = {kResourceExhausted, kPermissionDenied, kUnauthenticated,
                                  kDataLoss,          kInternal,         kUnknown,
                                  kUnavailable};
  if (std::ranges::count(kLogged, error.code()) == 0) return;
  Record("failure", {{"code", absl::StatusCodeToString(error.code())},
                     {"error", std::string(error.message())}});
}

State& Daemon::FindOrAddTenant(const std::string& name) {
  const MutexLock lock(tenants_mutex_);
  if (const auto found = tenants_.find(name); found != tenants_.end()) return found->second;
  return *listed_.emplace_back(
      &tenants_.try_emplace(name, *this, engine.AddTenant(name)).first->second);
}

std::vector<State*> Daemon::tenants() const {
  const MutexLock lock(tenants_mutex_);
  return listed_;
}

std::int64_t Daemon::Activity() const {
  std::int64_t sum = engine.host().budget().used();
  for (const State* state : tenants())
    sum += state->tenant.ops_run() + state->bytes_received + state->bytes_sent;
  return sum;
}

}  // namespace tensoryard::server
