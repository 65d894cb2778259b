#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/core/mutex.h"
#include "engine/runtime/engine.h"
#include "server/monitoring/audit.h"
#include "server/sessions/client_session.h"

namespace tensoryard::server {

inline constexpr std::size_t kMaxSessions = 10'000;

// One tenant's open sessions, by id. Thread-safe.
class SessionTable {
 public:
  SessionTable(Engine& engine, Tenant& tenant, Audit& audit)
      : engine_(engine), tenant_(tenant), audit_(audit) {}

  // Returns the id.
  absl::StatusOr<std::string> Open(Clock::duration lease, const std::string& peer,
                                   std::shared_ptr<const Grant> grant);
  absl::Status Close(const std::string& id);

  // Returns the session, and keeps its lease from running until the pointer and its copies are
  // dropped.
  absl::StatusOr<std::shared_ptr<ClientSession>> Hold(const std::string& id) const;
  // Opens a session that has no id, and that closes when it is dropped.
  absl::StatusOr<std::shared_ptr<ClientSession>> OpenPrivate() const;

  void CloseExpired(Clock::time_point now);
  // Closes those that were opened with a token that has been revoked.
  void CloseRevoked();
  // Makes Open and OpenPrivate fail with `reason` from now on.
  void StopOpening(const absl::Status& reason);
  // Closes every session. From then on, Open and Hold fail with `reason`.
  void CloseAll(const absl::Status& reason);

  std::vector<std::shared_ptr<ClientSession>> All() const;

 private:
  void End(ClientSession& session, const absl::Status& reason);
  void CloseIf(absl::FunctionRef<bool(const ClientSession&)> is_doomed, const absl::Status& reason);

  Engine& engine_;
  Tenant& tenant_;
  Audit& audit_;
  mutable Mutex mutex_;
  absl::Status stopped_ ABSL_GUARDED_BY(mutex_);
  std::int64_t opened_ ABSL_GUARDED_BY(mutex_) = 0;
  std::unordered_map<std::string, std::shared_ptr<ClientSession>> sessions_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard::server
