#pragma once

#include <memory>
#include <string>

#include "client/connection.h"
#include "engine/core/mutex.h"

namespace tensoryard::client {

// Holds the connection that a Session's calls go to. If the options have a restart timeout, it
// replaces a lost connection with a new one. Thread-safe.
class Renewer {
 public:
  // With the default options, `first` is never replaced.
  explicit Renewer(std::shared_ptr<Connection> first, std::string address = "",
                   ConnectOptions options = {})
      : address_(std::move(address)), options_(std::move(options)), current_(std::move(first)) {}

  // Calls `attempt(connection)`, and repeats it with a new connection if this one turns out to be
  // lost.
  template <typename Attempt>
  std::invoke_result_t<Attempt, Connection&> Run(Attempt attempt) {
    TY_RETURN_IF_ERROR(Connection::CheckNotForked());
    std::shared_ptr<Connection> connection = Current();
    if (options_.restart_timeout.count() <= 0) return attempt(*connection);
    const int cancels = cancels_;
    for (bool is_lost = !connection->pipeline().CheckOpen().ok();; is_lost = true) {
      if (is_lost) {
        TY_ASSIGN_OR_RETURN(connection, Replace(*connection, cancels));
      }
      auto outcome = attempt(*connection);
      if (!ShouldRepeat(StatusOf(outcome), *connection)) return outcome;
    }
  }

  template <typename Request, typename Response>
  absl::StatusOr<Response> Query(UnaryMethod<Request, Response> method,
                                 const Request& request = {}) {
    return Run([&](Connection& connection) { return connection.Query(method, request); });
  }

  std::shared_ptr<Connection> Current();
  // Cancels the work of the current connection, and any wait for the next.
  absl::Status Cancel();

 private:
  static bool ShouldRepeat(const absl::Status& status, Connection& connection);
  // Gives the connection that another thread has put in its place, or else waits for a server.
  // `cancels` is how often Cancel had been called when the caller began.
  absl::StatusOr<std::shared_ptr<Connection>> Replace(const Connection& lost, int cancels);

  const std::string address_;
  const ConnectOptions options_;
  std::atomic<int> cancels_ = 0;
  Mutex mutex_;
  std::shared_ptr<Connection> current_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard::client
