#include "client/renewer.h"

#include <thread>

namespace tensoryard::client {
namespace {

// gRPC cancels the calls that reach a server in its last moments.
bool MayMeanNoServer(const absl::Status& status) {
  return absl::IsUnavailable(status) ||
         (absl::IsCancelled(status) && KindOf(status) == ErrorKind::kNone);
}

}  // namespace

std::shared_ptr<Connection> Renewer::Current() {
  const MutexLock lock(mutex_);
  return current_;
}

absl::Status Renewer::Cancel() {
  TY_RETURN_IF_ERROR(Connection::CheckNotForked());
  ++cancels_;
  const std::shared_ptr<Connection> connection = Current();
  const bool may_restart = options_.restart_timeout.count() > 0;
  // A session that is lost has no work left, and may be lost while the server is asked.
  if (may_restart && !connection->pipeline().CheckOpen().ok()) return absl::OkStatus();
  const absl::Status status = connection->Cancel();
  return may_restart && ShouldRepeat(status, *connection) ? absl::OkStatus() : status;
}

bool Renewer::ShouldRepeat(const absl::Status& status, Connection& connection) {
  if (KindOf(status) == ErrorKind::kOutcomeUnknown) return false;
  // A server that has restarted answers a transfer with NOT_FOUND, for the session.
  if (!MayMeanNoServer(status) && !absl::IsNotFound(status)) return false;
  return !connection.pipeline().Ping().ok();
}

absl::StatusOr<std::shared_ptr<Connection>> Renewer::Replace(const Connection& lost, int cancels) {
  constexpr auto kPause = std::chrono::milliseconds(100);
  for (const auto start = Link::Clock::now();; std::this_thread::sleep_for(kPause)) {
    if (cancels_ != cancels)
      return WithKind(absl::CancelledError("the wait was cancelled"), ErrorKind::kCancelled);
    if (std::shared_ptr<Connection> current = Current(); current.get() != &lost) return current;
    const auto opened = Connection::Open(address_, options_);
    if (opened.ok()) {
      if (lost.checks_finite()) TY_RETURN_IF_ERROR((*opened)->CheckFinite(true));
      const MutexLock lock(mutex_);
      if (current_.get() == &lost) current_ = *opened;
      return current_;
    }
    if (!MayMeanNoServer(opened.status())) return opened.status();
    const std::chrono::duration<double> waited = Link::Clock::now() - start;
    if (waited >= options_.restart_timeout) {
      return WithContext(absl::StrFormat("lost the session, and waited %g s for another",
                                         options_.restart_timeout.count()),
                         opened.status());
    }
  }
}

}  // namespace tensoryard::client
