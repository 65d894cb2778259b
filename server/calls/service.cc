#include "server/calls/service.h"

#include "server/calls/call.h"
#include "server/calls/calls.h"
#include "server/calls/queries.h"
#include "tensoryard/v1/service.grpc.pb.h"

namespace tensoryard::server {
namespace {

class Service final : public v1::TensorService::CallbackService {
 public:
  explicit Service(const Gate& gate) : gate_(gate) {}

 private:
  // Gives `start` the caller's tenant, which a method has no other way to get.
  template <typename Reactor, typename... Parameters, typename... Arguments>
  Reactor* Serve(Context* context, Reactor* (*start)(const Caller&, Context&, Parameters...),
                 Arguments&&... arguments) const {
    const absl::StatusOr<Caller> caller = gate_.Admit(*context);
    if (!caller.ok()) return Refusal<Reactor>(caller.status(), *context);
    return start(*caller, *context, std::forward<Arguments>(arguments)...);
  }

  // The same for the methods that answer at once. `answer` may return a status.
  template <typename Query>
  UnaryReactor* Answer(Context* context, Query answer) const {
    const absl::StatusOr<Caller> caller = gate_.Admit(*context);
    absl::Status status;
    status.Update(caller.status());
    if constexpr (std::is_void_v<decltype(answer(*caller))>) {
      if (caller.ok()) answer(*caller);
    } else {
      if (caller.ok()) status = answer(*caller);
      if (caller.ok() && !status.ok()) caller->NoteFailure(status);
    }
    UnaryReactor* reactor = context->DefaultReactor();
    reactor->Finish(ToGrpc(status, *context));
    return reactor;
  }

  ChunkReactor* Call(Context* context, const v1::CallRequest* request) override {
    return Serve(context, StartTypedOp, AsOp(*request));
  }
  ChunkReactor* Dot(Context* context, const v1::DotRequest* request) override {
    return Serve(context, StartTypedOp, AsOp(*request));
  }
  ChunkReactor* Gemv(Context* context, const v1::GemvRequest* request) override {
    return Serve(context, StartTypedOp, AsOp(*request));
  }
  ChunkReactor* Svd(Context* context, const v1::SvdRequest* request) override {
    return Serve(context, StartTypedOp, AsOp(*request));
  }
  ChunkReactor* Concat(Context* context, const v1::ConcatRequest* request) override {
    return Serve(context, StartTypedOp, AsOp(*request));
  }
  ChunkReactor* Convert(Context* context, const v1::ConvertRequest* request) override {
    return Serve(context, StartTypedOp, AsOp(*request));
  }
  ChunkReactor* Compress(Context* context, const v1::CompressRequest* request) override {
    return Serve(context, StartTypedOp, AsOp(*request));
  }
  ChunkReactor* Decompress(Context* context, const v1::DecompressRequest* request) override {
    return Serve(context, StartTypedOp, AsOp(*request));
  }

  UnaryReactor* OpenSession(Context* context, const v1::OpenSessionRequest* request,
                            v1::OpenSessionResponse* response) override {
    return Answer(context, [&](const Caller& caller) {
      return server::OpenSession(caller, *request, *response);
    });
  }
  UnaryReactor* CloseSession(Context* context, const v1::CloseSessionRequest* request,
                             v1::CloseSessionResponse* /*response*/) override {
    return Answer(context, [&](const Caller& caller) {
      return caller.state.sessions.Close(request->session());
    });
  }
  UnaryReactor* CancelWork(Context* context, const v1::CancelWorkRequest* request,
                           v1::CancelWorkResponse* /*response*/) override {
    return Answer(context,
                  [&](const Caller& caller) { return server::CancelWork(caller.state, *request); });
  }
  UnaryReactor* HoldSession(Context* context, const v1::HoldSessionRequest* request,
                            v1::HoldSessionResponse* /*response*/) override {
    return Serve(context, StartHold, *request);
  }
  RunReactor* Run(Context* context) override { return Serve(context, StartRun); }

  UploadReactor* Upload(Context* context, v1::UploadResponse* response) override {
    return Serve(context, StartUpload, *response);
  }
  ChunkReactor* Download(Context* context, const v1::DownloadRequest* request) override {
    return Serve(context, StartDownload, *request);
  }
  UnaryReactor* UploadShared(Context* context, const v1::UploadSharedRequest* request,
                             v1::UploadResponse* response) override {
    return Serve(context, StartUploadShared, *request, *response);
  }
  UnaryReactor* DownloadShared(Context* context, const v1::DownloadSharedRequest* request,
                               v1::DownloadSharedResponse* response) override {
    return Serve(context, StartDownloadShared, *request, *response);
  }

  UnaryReactor* Pull(Context* context, const v1::PullRequest* request,
                     v1::UploadResponse* response) override {
    return Serve(context, StartPull, *request, *response);
  }

  UnaryReactor* ListTensors(Context* context, const v1::ListTensorsRequest* request,
                            v1::ListTensorsResponse* response) override {
    return Answer(context, [&](const Caller& caller) {
      server::ListTensors(caller.state, *request, *response);
    });
  }
  UnaryReactor* DeleteTensor(Context* context, const v1::DeleteTensorRequest* request,
                             v1::DeleteTensorResponse* /*response*/) override {
    return Serve(context, StartDelete, *request);
  }
  UnaryReactor* AwaitTensors(Context* context, const v1::AwaitTensorsRequest* request,
                             v1::AwaitTensorsResponse* /*response*/) override {
    return Serve(context, StartAwait, *request);
  }
  SnapshotReactor* Snapshot(Context* context) override { return Serve(context, StartSnapshot); }

  UnaryReactor* ListOps(Context* context, const v1::ListOpsRequest* /*request*/,
                        v1::ListOpsResponse* response) override {
    return Answer(context, [&](const Caller&) { server::ListOps(*response); });
  }
  UnaryReactor* GetServerInfo(Context* context, const v1::GetServerInfoRequest* /*request*/,
                              v1::GetServerInfoResponse* response) override {
    return Answer(context, [&](const Caller& caller) { server::GetServerInfo(caller, *response); });
  }
  UnaryReactor* GetStats(Context* context, const v1::GetStatsRequest* request,
                         v1::GetStatsResponse* response) override {
    return Answer(context, [&](const Caller& caller) {
      server::GetStats(caller.state, *response);
      if (request->in_detail()) AddDetails(caller.state, *response);
    });
  }

  const Gate& gate_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewTensorService(const Gate& gate) {
  return std::make_unique<Service>(gate);
}

}  // namespace tensoryard::server
