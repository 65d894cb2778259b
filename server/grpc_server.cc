#include "server/grpc_server.h"

#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/support/server_interceptor.h>

#include "engine/core/status.h"
#include "proto/transport.h"
#include "server/reflection.h"
#include "server/service.h"
#include "server/tls.h"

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
      metrics_.CountCall(method_.name(),
                         static_cast<absl::StatusCode>(batch->GetSendStatus().error_code()),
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

class RunningServer final : public GrpcServer {
 public:
  RunningServer(const Gate& gate, std::vector<ListenAddress> addresses)
      : service_(NewTensorService(gate)), reflection_(gate), addresses_(std::move(addresses)) {}

  ~RunningServer() override {
    if (health_server_ != nullptr) health_server_->Shutdown(std::chrono::system_clock::now());
    if (server_ != nullptr) server_->Shutdown(std::chrono::system_clock::now() + kShutdownGrace);
  }

  absl::Status Listen(const TlsFiles& tls, Metrics* metrics) {
    TY_ASSIGN_OR_RETURN(const auto over_tcp, CredentialsFrom(tls));
    grpc::EnableDefaultHealthCheckService(true);
    grpc::ServerBuilder builder;
    for (const auto& [name, value] : wire::ChannelSettings())
      builder.AddChannelArgument(name, value);
    // Or a second daemon would silently share the port.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxCallsPerConnection);
    builder.RegisterService(service_.get());
    builder.RegisterCallbackGenericService(&reflection_);
    if (metrics != nullptr) {
      std::vector<std::unique_ptr<experimental::ServerInterceptorFactoryInterface>> factories;
      factories.push_back(std::make_unique<CallTimers>(*metrics));
      builder.experimental().SetInterceptorCreators(std::move(factories));
    }
    std::vector<int> ports(addresses_.size());
    for (std::size_t i = 0; i < ports.size(); ++i) {
      TY_RETURN_IF_ERROR(addresses_[i].CheckFree());
      builder.AddListeningPort(
          addresses_[i].ToString(),
          addresses_[i].is_unix() ? grpc::InsecureServerCredentials() : over_tcp, &ports[i]);
    }
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) return absl::UnavailableError("cannot listen; the log above says why");
    for (std::size_t i = 0; i < ports.size(); ++i) addresses_[i].set_port(ports[i]);
    server_->GetHealthCheckService()->SetServingStatus(std::string(kServiceName), true);
    return absl::OkStatus();
  }

  absl::Status ListenForHealth(const ListenAddress& address) {
    TY_RETURN_IF_ERROR(address.CheckFree());
    grpc::ServerBuilder builder;
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.SetMaxReceiveMessageSize(kKiB);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, 16);
    builder.RegisterCallbackGenericService(&nothing_else_);
    builder.AddListeningPort(address.ToString(), grpc::InsecureServerCredentials());
    health_server_ = builder.BuildAndStart();
    return health_server_ != nullptr
               ? absl::OkStatus()
               : absl::UnavailableError("cannot listen; the log above says why");
  }

  const std::vector<ListenAddress>& addresses() const override { return addresses_; }
  void ReportNotServing() override {
    server_->GetHealthCheckService()->Shutdown();
    if (health_server_ != nullptr) health_server_->GetHealthCheckService()->Shutdown();
  }

 private:
  const std::unique_ptr<grpc::Service> service_;
  ReflectionService reflection_;
  std::vector<ListenAddress> addresses_;
  std::unique_ptr<grpc::Server> server_;
  grpc::CallbackGenericService nothing_else_;
  std::unique_ptr<grpc::Server> health_server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(const Gate& gate,
                                                              std::vector<ListenAddress> addresses,
                                                              const Flags& flags,
                                                              Metrics* metrics) {
  auto server = std::make_unique<RunningServer>(gate, std::move(addresses));
  TY_RETURN_IF_ERROR(server->Listen(flags.tls, metrics));
  if (flags.health_listen) TY_RETURN_IF_ERROR(server->ListenForHealth(*flags.health_listen));
  return server;
}

}  // namespace tensoryard::server
