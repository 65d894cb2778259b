#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/security/credentials.h>

#include <chrono>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <thread>

#include "client/client.h"
#include "engine/core/mutex.h"
#include "tensoryard/v1/service.grpc.pb.h"
#include "wire/conversions.h"
#include "wire/transport.h"

namespace tensoryard::client {

using Stub = v1::TensorService::Stub;
template <typename Request, typename Response>
using UnaryMethod = grpc::Status (Stub::*)(grpc::ClientContext*, const Request&, Response*);

class Link;

// A context that carries the link's token.
struct CallContext : grpc::ClientContext {
  explicit CallContext(const Link& link);
};

using wire::FromGrpc;

// Whether the error is a broken connection, so that a new connection may succeed.
inline bool IsBrokenConnection(const absl::Status& status) {
  return absl::IsUnavailable(status) && KindOf(status) == ErrorKind::kNone;
}

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& outcome) {
  return outcome.status();
}

// A channel to a server, with its credentials. Thread-safe.
class Link {
 public:
  using Clock = std::chrono::steady_clock;

  static absl::StatusOr<std::unique_ptr<Link>> Open(const std::string& address,
                                                    ConnectOptions options);

  Stub& stub() const { return *stub_; }
  // Whether the channel is connected, as far as is known without asking the server.
  bool IsConnected() const { return channel_->GetState(false) == GRPC_CHANNEL_READY; }
  // Returns the stub for a transfer of this size. Over a link with a long round trip, large
  // transfers get a second connection, which has a wide flow-control window. The first of them
  // waits a few round trips while the link is measured.
  Stub& StubForTransfer(std::int64_t bytes);

  // Makes an RPC that the server answers at once.
  template <typename Request, typename Response>
  absl::StatusOr<Response> Ask(UnaryMethod<Request, Response> method,
                               const Request& request) const {
    return AskThrough(stub(), method, request);
  }

  // Repeats `attempt` while it fails with a broken connection. Gives up once `progress` has stayed
  // the same for the reconnect timeout.
  template <typename Attempt>
  auto Persist(
      Attempt attempt, absl::FunctionRef<std::int64_t()> progress = [] { return 0; }) const {
    std::optional<std::int64_t> reached;
    for (Clock::time_point give_up;; std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
      auto outcome = attempt();
      if (!IsBrokenConnection(StatusOf(outcome))) return outcome;
      if (std::exchange(reached, progress()) != progress())
        give_up = Clock::now() + options_.reconnect_timeout;
      if (Clock::now() >= give_up) return outcome;
    }
  }

  // Returns when it is worth trying to load the names again, or with CANCELLED after CancelWaits.
  absl::Status Await(const v1::AwaitTensorsRequest& request, std::chrono::duration<double> timeout);
  void CancelWaits();

  // Makes small calls, less and less often, until the thread is destroyed. nginx holds a stream's
  // reset, and under TLS its headers, until it has something else to send on the connection.
  std::jthread KeepProdding(Stub& through) const;

  absl::Status CheckHealth() const;

  // Rewrites gRPC's error for a failed first call as a message that says what to do.
  absl::Status Unreachable(const absl::Status& cause) const;

 private:
  friend CallContext;

  template <typename Request, typename Response>
  absl::StatusOr<Response> AskThrough(Stub& through, UnaryMethod<Request, Response> method,
                                      const Request& request) const {
    CallContext context(*this);
    context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(20));
    Response response;
    TY_RETURN_IF_ERROR(FromGrpc((through.*method)(&context, request, &response), context));
    return response;
  }

  std::shared_ptr<grpc::Channel> NewChannel(wire::LinkLength length) const;
  // Returns null if the round trip is short, or if a second connection does not reach the same
  // server.
  absl::StatusOr<std::unique_ptr<Stub>> OpenWideStub() const;

  std::string address_;
  ConnectOptions options_;
  std::shared_ptr<grpc::ChannelCredentials> credentials_;
  std::shared_ptr<grpc::Channel> channel_;
  std::unique_ptr<Stub> stub_;
  Mutex wide_mutex_;
  // Holds an error until the link has been measured.
  absl::StatusOr<std::unique_ptr<Stub>> wide_stub_ ABSL_GUARDED_BY(wide_mutex_);
  Mutex waits_mutex_;
  std::set<grpc::ClientContext*> waits_ ABSL_GUARDED_BY(waits_mutex_);
};

}  // namespace tensoryard::client
