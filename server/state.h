#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <list>

#include "engine/runtime/engine.h"
#include "server/live_calls.h"
#include "server/session_table.h"
#include "server/upload_turns.h"

namespace tensoryard::server {

class Peers;
struct Daemon;

// What one tenant's calls share. A call gets no other tenant's, and so can reach nothing of theirs.
struct State {
  State(Daemon& shared, Engine& engine, Tenant& tenant)
      : shared(shared), engine(engine), tenant(tenant), sessions(engine, tenant) {}

  Daemon& shared;
  Engine& engine;
  Tenant& tenant;
  SessionTable sessions;

  // Of tensors.
  std::atomic<std::int64_t> bytes_received = 0;
  std::atomic<std::int64_t> bytes_sent = 0;
  std::atomic<std::int64_t> bytes_shared = 0;
  std::atomic<std::int64_t> bytes_pulled = 0;
};

// What all calls share.
struct Daemon {
  Daemon(Engine& engine, Clock::duration stall_timeout)
      : engine(engine), stall_timeout(stall_timeout) {}

  // Before any call.
  State& AddTenant(const std::string& name, std::int64_t quota = Account::kNoQuota) {
    return tenants.emplace_back(*this, engine, engine.AddTenant(name, quota));
  }

  // A number that changes whenever something is done.
  std::int64_t Activity() const {
    std::int64_t sum = engine.host().budget().used();
    for (const State& state : tenants)
      sum += state.tenant.ops_run() + state.bytes_received + state.bytes_sent;
    return sum;
  }

  Engine& engine;
  const Clock::duration stall_timeout;
  const Clock::time_point started = Clock::now();
  std::list<State> tenants;
  std::shared_ptr<const Peers> peers;
  std::atomic<int> windows = 0;
  UploadTurns upload_turns{static_cast<std::size_t>(
      std::clamp<std::int64_t>(engine.host().budget().limit() / (256 * kMiB), 4, 64))};
  LiveCalls calls;
};

}  // namespace tensoryard::server
