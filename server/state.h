#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "engine/runtime/engine.h"
#include "server/access/grant.h"
#include "server/calls/live_calls.h"
#include "server/calls/upload_turns.h"
#include "server/monitoring/audit.h"
#include "server/sessions/session_table.h"

namespace tensoryard::server {

class Peers;
struct Daemon;

// What one tenant's calls share. A call gets no other tenant's, and so can reach nothing of theirs
// but the names that they share.
struct State {
  static constexpr int kStatusCodes = static_cast<int>(absl::StatusCode::kUnauthenticated) + 1;

  State(Daemon& shared, Tenant& tenant);

  const std::string& name() const { return tenant.account.name(); }

  Daemon& shared;
  Engine& engine;
  Tenant& tenant;
  SessionTable sessions;
  // The calls of Snapshot that are open.
  std::atomic<int> snapshots = 0;
  // The errors that were sent to its clients, by status code.
  std::array<std::atomic<std::int64_t>, kStatusCodes> failures = {};

  // These count the bytes of tensors.
  std::atomic<std::int64_t> bytes_received = 0;
  std::atomic<std::int64_t> bytes_sent = 0;
  std::atomic<std::int64_t> bytes_shared = 0;
  std::atomic<std::int64_t> bytes_pulled = 0;
};

// Who makes a call.
struct Caller {
  void Record(std::string_view event, Audit::Fields details) const;
  // For each error that the caller is sent. It is counted, and logged unless it is an everyday one.
  void NoteFailure(const absl::Status& error) const;

  State& state;
  std::shared_ptr<const Grant> grant;
  // HOST:PORT, or "unix".
  std::string peer;
};

// What all calls share. Thread-safe.
struct Daemon {
  Daemon(Engine& engine, Clock::duration stall_timeout, Audit::Sink audit_sink = nullptr)
      : engine(engine), stall_timeout(stall_timeout), audit(std::move(audit_sink)) {}

  // A tenant stays for as long as the daemon runs, even if it loses its tokens.
  State& FindOrAddTenant(const std::string& name);
  std::vector<State*> tenants() const;

  // A number that changes whenever something is done.
  std::int64_t Activity() const;

  Engine& engine;
  const Clock::duration stall_timeout;
  const Clock::time_point started = Clock::now();
  Audit audit;
  std::atomic<std::int64_t> refused_tokens = 0;
  std::atomic<std::int64_t> upkeep_failures = 0;
  std::shared_ptr<const Peers> peers;
  std::atomic<int> windows = 0;
  UploadTurns upload_turns{static_cast<std::size_t>(
      std::clamp<std::int64_t>(engine.host().budget().limit() / (256 * kMiB), 4, 64))};
  LiveCalls calls;

 private:
  mutable Mutex tenants_mutex_;
  std::map<std::string, State> tenants_ ABSL_GUARDED_BY(tenants_mutex_);
  // The same, in a list that is quick to copy.
  std::vector<State*> listed_ ABSL_GUARDED_BY(tenants_mutex_);
};

}  // namespace tensoryard::server
