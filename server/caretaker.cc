#include "server/caretaker.h"

#include <map>

#include "engine/store/upkeep.h"
#include "server/housekeeper.h"
#include "server/monitoring/log.h"

namespace tensoryard::server {
namespace {

class Caretaker {
 public:
  explicit Caretaker(Daemon& daemon) : daemon_(daemon), engine_(daemon.engine) {}

  // Works until nothing is left to do, or it is told to stop.
  void CatchUp(const std::stop_token& stop) {
    for (bool has_more = true; has_more && !stop.stop_requested();) {
      has_more = false;
      const std::vector<State*> tenants = daemon_.tenants();
      for (const State* state : tenants) {
        has_more |= Do(state->tenant, stop,
                       [&](Streams& streams) { return UpkeepOf(*state).Step(streams); });
      }
      if (engine_.directory() == nullptr || tenants.empty()) continue;
      has_more |= Do(tenants.front()->tenant, stop, [&](Streams& streams) {
        return engine_.directory()->UpgradeSomeFiles(streams.host());
      });
    }
  }

 private:
  Upkeep& UpkeepOf(const State& state) {
    const auto on_expiry = [&state](const std::string& name) {
      state.shared.audit.Record("name_expired", state.name(), /*peer=*/"", {{"name", name}});
    };
    return upkeeps_.try_emplace(&state, state.tenant.names, on_expiry).first->second;
  }

  bool Do(Tenant& tenant, const std::stop_token& stop,
          absl::FunctionRef<absl::StatusOr<bool>(Streams&)> step) {
    absl::StatusOr<StreamLease> lease = engine_.host().LeaseStream(tenant.account);
    if (!lease.ok()) return false;
    Streams streams(*std::move(lease), /*residency=*/nullptr);
    const std::stop_callback cancel(stop, [&] { streams.host().Cancel(); });
    const absl::StatusOr<bool> has_more = step(streams);
    if (has_more.ok() || stop.stop_requested()) return has_more.value_or(false);
    ++daemon_.upkeep_failures;
    // A full disk or a damaged file can fail every round.
    if (Clock::now() >= next_warning_) {
      LogWarning(WithContext("upkeep of the data directory", has_more.status()).message());
      next_warning_ = Clock::now() + std::chrono::minutes(1);
    }
    return false;
  }

  Daemon& daemon_;
  Engine& engine_;
  std::map<const State*, Upkeep> upkeeps_;
  Clock::time_point next_warning_;
};

}  // namespace

std::jthread StartCaretaker(Daemon& daemon) {
  return RepeatInBackground([caretaker = Caretaker(daemon)](const std::stop_token& stop) mutable {
    caretaker.CatchUp(stop);
  });
}

}  // namespace tensoryard::server
