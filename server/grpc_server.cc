#include "server/grpc_server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>

#include "server/call.h"
#include "server/calls.h"
#include "server/queries.h"
#include "tensoryard/v1/service.grpc.pb.h"

namespace tensoryard::server {
namespace {

// How long calls without a session get to finish at shutdown.
constexpr auto kShutdownGrace = std::chrono::seconds(2);
constexpr int kMaxCallsPerConnection = 1024;

class Service final : public v1::TensorService::CallbackService {
 public:
  explicit Service(State& state) : state_(state) {}

 private:
  static UnaryReactor* Answer(Context* context, const absl::Status& status = {}) {
    UnaryReactor* reactor = context->DefaultReactor();
    reactor->Finish(ToGrpc(status, *context));
    return reactor;
  }

  ChunkReactor* Dot(Context* context, const v1::DotRequest* request) override {
    return StartTypedOp(state_, *context, AsOp(*request));
  }
  ChunkReactor* Gemv(Context* context, const v1::GemvRequest* request) override {
    return StartTypedOp(state_, *context, AsOp(*request));
  }
  ChunkReactor* Svd(Context* context, const v1::SvdRequest* request) override {
    return StartTypedOp(state_, *context, AsOp(*request));
  }
  ChunkReactor* Concat(Context* context, const v1::ConcatRequest* request) override {
    return StartTypedOp(state_, *context, AsOp(*request));
  }
  ChunkReactor* Convert(Context* context, const v1::ConvertRequest* request) override {
    return StartTypedOp(state_, *context, AsOp(*request));
  }
  ChunkReactor* Compress(Context* context, const v1::CompressRequest* request) override {
    return StartTypedOp(state_, *context, AsOp(*request));
  }
  ChunkReactor* Decompress(Context* context, const v1::DecompressRequest* request) override {
    return StartTypedOp(state_, *context, AsOp(*request));
  }

  UnaryReactor* OpenSession(Context* context, const v1::OpenSessionRequest* request,
                            v1::OpenSessionResponse* response) override {
    return Answer(context, server::OpenSession(state_, *request, *response));
  }
  UnaryReactor* CloseSession(Context* context, const v1::CloseSessionRequest* request,
                             v1::CloseSessionResponse* /*response*/) override {
    return Answer(context, state_.sessions.Close(request->session()));
  }
  RunReactor* Run(Context* context) override { return StartRun(state_, *context); }

  UploadReactor* Upload(Context* context, v1::UploadResponse* response) override {
    return StartUpload(state_, *context, *response);
  }
  ChunkReactor* Download(Context* context, const v1::DownloadRequest* request) override {
    return StartDownload(state_, *context, *request);
  }
  UnaryReactor* UploadShared(Context* context, const v1::UploadSharedRequest* request,
                             v1::UploadResponse* response) override {
    return StartUploadShared(state_, *context, *request, *response);
  }
  UnaryReactor* DownloadShared(Context* context, const v1::DownloadSharedRequest* request,
                               v1::DownloadSharedResponse* response) override {
    return StartDownloadShared(state_, *context, *request, *response);
  }

  UnaryReactor* ListTensors(Context* context, const v1::ListTensorsRequest* request,
                            v1::ListTensorsResponse* response) override {
    server::ListTensors(state_, *request, *response);
    return Answer(context);
  }
  UnaryReactor* DeleteTensor(Context* context, const v1::DeleteTensorRequest* request,
                             v1::DeleteTensorResponse* /*response*/) override {
    return Answer(context, state_.engine.names().Delete(request->name()));
  }

  UnaryReactor* ListOps(Context* context, const v1::ListOpsRequest* /*request*/,
                        v1::ListOpsResponse* response) override {
    server::ListOps(*response);
    return Answer(context);
  }
  UnaryReactor* GetServerInfo(Context* context, const v1::GetServerInfoRequest* /*request*/,
                              v1::GetServerInfoResponse* response) override {
    server::GetServerInfo(state_, *response);
    return Answer(context);
  }
  UnaryReactor* GetStats(Context* context, const v1::GetStatsRequest* /*request*/,
                         v1::GetStatsResponse* response) override {
    server::GetStats(state_, *response);
    return Answer(context);
  }

  State& state_;
};

class RunningServer final : public GrpcServer {
 public:
  RunningServer(State& state, std::vector<ListenAddress> addresses)
      : state_(state), service_(state), addresses_(std::move(addresses)) {}

  ~RunningServer() override {
    if (server_ == nullptr) return;
    server_->GetHealthCheckService()->Shutdown();
    const absl::Status reason = absl::UnavailableError("the server is shutting down");
    state_.sessions.CloseAll(reason);
    server_->Shutdown(std::chrono::system_clock::now() + kShutdownGrace);
    state_.sessions.CloseAll(reason);
  }

  absl::Status Listen() {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    for (const auto& [name, value] : wire::ChannelSettings())
      builder.AddChannelArgument(name, value);
    // Or a second daemon would silently share the port.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxCallsPerConnection);
    builder.RegisterService(&service_);
    std::vector<int> ports(addresses_.size());
    for (std::size_t i = 0; i < ports.size(); ++i) {
      TY_RETURN_IF_ERROR(addresses_[i].CheckFree());
      builder.AddListeningPort(addresses_[i].ToString(), grpc::InsecureServerCredentials(),
                               &ports[i]);
    }
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) return absl::UnavailableError("cannot listen; the log above says why");
    for (std::size_t i = 0; i < ports.size(); ++i) addresses_[i].set_port(ports[i]);
    server_->GetHealthCheckService()->SetServingStatus(v1::TensorService::service_full_name(),
                                                       true);
    return absl::OkStatus();
  }

  const std::vector<ListenAddress>& addresses() const override { return addresses_; }

 private:
  State& state_;
  Service service_;
  std::vector<ListenAddress> addresses_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(
    State& state, std::vector<ListenAddress> addresses) {
  auto server = std::make_unique<RunningServer>(state, std::move(addresses));
  TY_RETURN_IF_ERROR(server->Listen());
  return server;
}

}  // namespace tensoryard::server
