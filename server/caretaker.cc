#include "server/caretaker.h"

#include <list>

#include "engine/store/upkeep.h"
#include "server/housekeeper.h"
#include "server/log.h"

namespace tensoryard::server {
namespace {

class Caretaker {
 public:
  explicit Caretaker(Daemon& daemon) : engine_(daemon.engine) {
    for (State& state : daemon.tenants) tenants_.emplace_back(state.tenant, state.tenant.names);
  }

  // Works until nothing is left to do, or it is told to stop.
  void CatchUp(const std::stop_token& stop) {
    for (bool has_more = true; has_more && !stop.stop_requested();) {
      has_more = false;
      for (auto& [tenant, upkeep] : tenants_) {
        has_more |=
            Do(tenant, stop, [&each = upkeep](Streams& streams) { return each.Step(streams); });
      }
      if (engine_.directory() == nullptr || tenants_.empty()) continue;
      has_more |= Do(tenants_.front().first, stop, [&](Streams& streams) {
        return engine_.directory()->UpgradeSomeFiles(streams.host());
      });
    }
  }

 private:
  bool Do(Tenant& tenant, const std::stop_token& stop,
          absl::FunctionRef<absl::StatusOr<bool>(Streams&)> step) {
    absl::StatusOr<StreamLease> lease = engine_.host().LeaseStream(tenant.account);
    if (!lease.ok()) return false;
    Streams streams(*std::move(lease), /*residency=*/nullptr);
    const std::stop_callback cancel(stop, [&] { streams.host().Cancel(); });
    const absl::StatusOr<bool> has_more = step(streams);
    if (has_more.ok() || stop.stop_requested()) return has_more.value_or(false);
    // A full disk or a damaged file can fail every round.
    if (Clock::now() >= next_warning_) {
      LogWarning(WithContext("upkeep of the data directory", has_more.status()).message());
      next_warning_ = Clock::now() + std::chrono::minutes(1);
    }
    return false;
  }

  Engine& engine_;
  std::list<std::pair<Tenant&, Upkeep>> tenants_;
  Clock::time_point next_warning_;
};

}  // namespace

std::jthread StartCaretaker(Daemon& daemon) {
  return RepeatInBackground([caretaker = Caretaker(daemon)](const std::stop_token& stop) mutable {
    caretaker.CatchUp(stop);
  });
}

}  // namespace tensoryard::server
