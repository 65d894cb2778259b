#include "server/sessions/session_table.h"

#include "absl/strings/escaping.h"
#include "engine/core/status.h"
#include "wire/transport.h"

namespace tensoryard::server {
namespace {

absl::Status NoSuchSession(const std::string& id) {
  return NotFound(
      "there is no session %s: it was closed, its lease ran out, or the server restarted",
      Quoted(id));
}

}  // namespace

absl::StatusOr<std::string> SessionTable::Open(Clock::duration lease, const std::string& peer,
                                               std::shared_ptr<const Grant> grant) {
  MutexLock lock(mutex_);
  TY_RETURN_IF_ERROR(stopped_);
  if (grant->is_revoked) return Grant::Revocation();
  if (sessions_.size() >= kMaxSessions) {
    return ResourceExhausted("the limit of %d open sessions is reached", kMaxSessions);
  }
  TY_ASSIGN_OR_RETURN(std::unique_ptr<Session> work, engine_.OpenSession(tenant_));
  std::string id = absl::BytesToHexString(wire::RandomBytes(16));
  const std::int64_t number = ++opened_;
  sessions_.emplace(
      id, std::make_shared<ClientSession>(std::move(work), lease,
                                          ClientSession::Origin{number, peer, std::move(grant)}));
  lock.unlock();
  audit_.Record("session_opened", tenant_.account.name(), peer,
                {{"session", std::to_string(number)}});
  return id;
}

void SessionTable::End(ClientSession& session, const absl::Status& reason) {
  audit_.Record("session_closed", tenant_.account.name(), session.origin().peer,
                {{"session", std::to_string(session.origin().number)},
                 {"why", std::string(reason.message())}});
  session.Close(reason);
}

absl::Status SessionTable::Close(const std::string& id) {
  MutexLock lock(mutex_);
  const auto node = sessions_.extract(id);
  lock.unlock();
  if (node.empty()) return NoSuchSession(id);
  End(*node.mapped(), absl::CancelledError("the session was closed"));
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<ClientSession>> SessionTable::Hold(const std::string& id) const {
  const MutexLock lock(mutex_);
  const auto found = sessions_.find(id);
  if (found == sessions_.end()) return stopped_.ok() ? NoSuchSession(id) : stopped_;
  found->second->BeginCall();
  return std::shared_ptr<ClientSession>(
      found->second.get(), [session = found->second](ClientSession*) { session->EndCall(); });
}

absl::StatusOr<std::shared_ptr<ClientSession>> SessionTable::OpenPrivate() const {
  {
    const MutexLock lock(mutex_);
    TY_RETURN_IF_ERROR(stopped_);
  }
  TY_ASSIGN_OR_RETURN(std::unique_ptr<Session> work, engine_.OpenSession(tenant_));
  return std::make_shared<ClientSession>(std::move(work), Clock::duration::zero(),
                                         ClientSession::Origin());
}

void SessionTable::CloseExpired(Clock::time_point now) {
  CloseIf([&](const ClientSession& session) { return session.ExpiredBy(now); },
          absl::DeadlineExceededError("the session's lease ran out"));
}

void SessionTable::CloseRevoked() {
  CloseIf([](const ClientSession& session) { return session.origin().grant->is_revoked.load(); },
          Grant::Revocation());
}

void SessionTable::StopOpening(const absl::Status& reason) {
  const MutexLock lock(mutex_);
  stopped_ = reason;
}

void SessionTable::CloseAll(const absl::Status& reason) {
  StopOpening(reason);
  CloseIf([](const ClientSession&) { return true; }, reason);
}

void SessionTable::CloseIf(absl::FunctionRef<bool(const ClientSession&)> is_doomed,
                           const absl::Status& reason) {
  std::vector<std::shared_ptr<ClientSession>> doomed;
  MutexLock lock(mutex_);
  std::erase_if(sessions_, [&](const auto& entry) {
    if (!is_doomed(*entry.second)) return false;
    doomed.push_back(entry.second);
    return true;
  });
  lock.unlock();
  for (const auto& session : doomed) End(*session, reason);
}

std::vector<std::shared_ptr<ClientSession>> SessionTable::All() const {
  std::vector<std::shared_ptr<ClientSession>> all;
  const MutexLock lock(mutex_);
  all.reserve(sessions_.size());
  for (const auto& [id, session] : sessions_) all.push_back(session);
  return all;
}

}  // namespace tensoryard::server
