#include "server/listening/grpc_server.h"

#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/passive_listener.h>
#include <grpcpp/support/server_interceptor.h>
#include <sys/stat.h>

#include "absl/cleanup/cleanup.h"
#include "engine/core/status.h"
#include "server/allocator.h"
#include "server/calls/service.h"
#include "server/listening/reflection.h"
#include "server/listening/tcp_acceptor.h"
#include "wire/transport.h"

namespace tensoryard::server {
namespace {

namespace experimental = grpc::experimental;

// How long the calls that have been ended get to send their status.
constexpr auto kShutdownGrace = std::chrono::seconds(2);
constexpr int kMaxCallsPerConnection = 1024;
constexpr std::string_view kServiceName = "tensoryard.v1.TensorService";

class CallTimer final : public experimental::Interceptor {
 public:
  CallTimer(Metrics& metrics, const google::protobuf::MethodDescriptor& method)
      : metrics_(metrics), method_(method) {}

  void Intercept(experimental::InterceptorBatchMethods* batch) override {
    if (batch->QueryInterceptionHookPoint(experimental::InterceptionHookPoints::PRE_SEND_STATUS)) {
      const auto code = static_cast<absl::StatusCode>(batch->GetSendStatus().error_code());
      // These calls last until their client leaves, so that is how they end well.
      const bool is_lasting = method_.name() == "Run" || method_.name() == "HoldSession";
      const bool has_left = is_lasting && code == absl::StatusCode::kCancelled;
      metrics_.CountCall(method_.name(), has_left ? absl::StatusCode::kOk : code,
                         Clock::now() - start_);
    }
    batch->Proceed();
  }

 private:
  Metrics& metrics_;
  const google::protobuf::MethodDescriptor& method_;
  const Clock::time_point start_ = Clock::now();
};

class CallTimers final : public experimental::ServerInterceptorFactoryInterface {
 public:
  explicit CallTimers(Metrics& metrics) : metrics_(metrics) {}

  // Only for our own methods, so that no client can add a label.
  experimental::Interceptor* CreateServerInterceptor(experimental::ServerRpcInfo* call) override {
    const std::string_view path = call->method();
    const auto* method = service_.FindMethodByName(path.substr(path.rfind('/') + 1));
    return method == nullptr ? nullptr : new CallTimer(metrics_, *method);
  }

 private:
  Metrics& metrics_;
  const google::protobuf::ServiceDescriptor& service_ =
      *google::protobuf::DescriptorPool::generated_pool()->FindServiceByName(kServiceName);
};

// With the wide window, gRPC sets aside read buffers by the tens of megabytes, on one thread after
// another. This keeps those that an upload has finished with from piling up.
class HeapTrimmer final : public experimental::Interceptor {
 public:
  void Intercept(experimental::InterceptorBatchMethods* batch) override {
    constexpr int kMessagesBetweenTrims = 4;
    if (batch->QueryInterceptionHookPoint(
            experimental::InterceptionHookPoints::POST_RECV_MESSAGE) &&
        ++messages_ % kMessagesBetweenTrims == 0) {
      TrimHeap();
    }
    batch->Proceed();
  }

 private:
  std::int64_t messages_ = 0;
};

class HeapTrimmers final : public experimental::ServerInterceptorFactoryInterface {
  experimental::Interceptor* CreateServerInterceptor(experimental::ServerRpcInfo* call) override {
    return std::string_view(call->method()).ends_with("/Upload") ? new HeapTrimmer : nullptr;
  }
};

// Serves the connections of one length of link. gRPC has one flow-control window for a whole
// server.
class WindowedServer {
 public:
  WindowedServer(const Gate& gate, wire::LinkLength length)
      : length_(length), service_(NewTensorService(gate)), reflection_(gate) {}

  absl::Status Start(std::span<const std::string> unix_addresses,
                     const std::shared_ptr<grpc::ServerCredentials>& over_tcp, Metrics* metrics) {
    grpc::ServerBuilder builder;
    for (const auto& [name, value] : wire::ChannelSettings(length_))
      builder.AddChannelArgument(name, value);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxCallsPerConnection);
    // Or a peer that vanished between calls would keep its connection open for good.
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
    builder.RegisterService(service_.get());
    builder.RegisterCallbackGenericService(&reflection_);
    std::vector<std::unique_ptr<experimental::ServerInterceptorFactoryInterface>> factories;
    if (metrics != nullptr) factories.push_back(std::make_unique<CallTimers>(*metrics));
    if (length_ == wire::LinkLength::kLong) factories.push_back(std::make_unique<HeapTrimmers>());
    builder.experimental().SetInterceptorCreators(std::move(factories));
    for (const std::string& address : unix_addresses)
      builder.AddListeningPort(address, grpc::InsecureServerCredentials());
    builder.experimental().AddPassiveListener(over_tcp, connections_);
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) return absl::UnavailableError("cannot listen; the log above says why");
    server_->GetHealthCheckService()->SetServingStatus(std::string(kServiceName), true);
    return absl::OkStatus();
  }

  void Serve(int socket) {
    if (!connections_->AcceptConnectedFd(socket).ok()) close(socket);
  }

  // These two do nothing unless it has started.
  void ReportNotServing() {
    if (server_ != nullptr) server_->GetHealthCheckService()->Shutdown();
  }
  void Stop(std::chrono::system_clock::time_point deadline) {
    if (server_ != nullptr) server_->Shutdown(deadline);
  }

 private:
  const wire::LinkLength length_;
  const std::unique_ptr<grpc::Service> service_;
  ReflectionService reflection_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<experimental::PassiveListener> connections_;
};

class RunningServer final : public GrpcServer {
 public:
  RunningServer(const Gate& gate, std::vector<ListenAddress> addresses)
      : for_short_links_(gate, wire::LinkLength::kShort),
        for_long_links_(gate, wire::LinkLength::kLong),
        addresses_(std::move(addresses)) {}

  ~RunningServer() override {
    acceptor_.reset();
    const auto now = std::chrono::system_clock::now();
    if (health_server_ != nullptr) health_server_->Shutdown(now);
    const std::jthread other([&] { for_long_links_.Stop(now + kShutdownGrace); });
    for_short_links_.Stop(now + kShutdownGrace);
  }

  absl::Status Listen(const std::shared_ptr<grpc::ServerCredentials>& over_tcp, Metrics* metrics) {
    grpc::EnableDefaultHealthCheckService(true);
    std::vector<std::string> unix_addresses;
    std::vector<Descriptor> listeners;
    for (ListenAddress& address : addresses_) {
      if (address.is_unix()) {
        TY_RETURN_IF_ERROR(address.CheckFree());
        unix_addresses.push_back(address.ToString());
      } else {
        TY_ASSIGN_OR_RETURN(std::vector<Descriptor> sockets, address.Listen());
        std::ranges::move(sockets, std::back_inserter(listeners));
      }
    }
    TY_RETURN_IF_ERROR(for_short_links_.Start(unix_addresses, over_tcp, metrics));
    if (listeners.empty()) return absl::OkStatus();
    TY_RETURN_IF_ERROR(for_long_links_.Start({}, over_tcp, metrics));
    acceptor_.emplace(std::move(listeners), [this](int socket, wire::LinkLength length) {
      (length == wire::LinkLength::kLong ? for_long_links_ : for_short_links_).Serve(socket);
    });
    return absl::OkStatus();
  }

  absl::Status ListenForHealth(const ListenAddress& address) {
    TY_RETURN_IF_ERROR(address.CheckFree());
    grpc::ServerBuilder builder;
    // Or a second daemon would silently share the port.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.SetMaxReceiveMessageSize(kKiB);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, 16);
    builder.RegisterCallbackGenericService(&nothing_else_);
    builder.AddListeningPort(address.ToString(), grpc::InsecureServerCredentials());
    health_server_ = builder.BuildAndStart();
    if (health_server_ == nullptr)
      return absl::UnavailableError("cannot listen; the log above says why");
    health_server_->GetHealthCheckService()->SetServingStatus(std::string(kServiceName), true);
    return absl::OkStatus();
  }

  const std::vector<ListenAddress>& addresses() const override { return addresses_; }
  void ReportNotServing() override {
    for_short_links_.ReportNotServing();
    for_long_links_.ReportNotServing();
    if (health_server_ != nullptr) health_server_->GetHealthCheckService()->Shutdown();
  }

 private:
  WindowedServer for_short_links_;
  WindowedServer for_long_links_;
  std::vector<ListenAddress> addresses_;
  std::optional<TcpAcceptor> acceptor_;
  grpc::CallbackGenericService nothing_else_;
  std::unique_ptr<grpc::Server> health_server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(const Settings& settings,
                                                              std::vector<ListenAddress> addresses,
                                                              const Flags& flags,
                                                              Metrics* metrics) {
  auto server = std::make_unique<RunningServer>(settings.gate(), std::move(addresses));
  // gRPC makes the sockets' files, which must be closed to others until they have their mode.
  const mode_t usual_mask = umask(0177);
  if (!flags.socket_mode) umask(usual_mask);
  const absl::Cleanup restore_mask = [&] { umask(usual_mask); };
  TY_RETURN_IF_ERROR(server->Listen(settings.certificates().ForClients(), metrics));
  std::vector<ListenAddress> all = server->addresses();
  if (flags.health_listen)
    TY_RETURN_IF_ERROR(server->ListenForHealth(all.emplace_back(*flags.health_listen)));
  for (const ListenAddress& address : all) {
    if (flags.socket_mode) TY_RETURN_IF_ERROR(address.SetMode(*flags.socket_mode));
  }
  return server;
}

}  // namespace tensoryard::server
