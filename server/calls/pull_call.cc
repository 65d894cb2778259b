#include <functional>

#include "absl/strings/ascii.h"
#include "server/access/peers.h"
#include "server/calls/upload_call.h"

namespace tensoryard::server {
namespace {

// A Download from another daemon into an upload. It owns itself while gRPC runs it.
class PeerDownload final : public grpc::ClientReadReactor<v1::TensorChunk>,
                           public std::enable_shared_from_this<PeerDownload> {
 public:
  using Done = std::function<void(absl::Status)>;

  PeerDownload(State& state, v1::DownloadRequest request, std::shared_ptr<Upload> upload, Done done)
      : state_(state),
        request_(std::move(request)),
        upload_(std::move(upload)),
        done_(std::move(done)) {}

  void Start(v1::TensorService::Stub& peer, const std::string& authorization) {
    if (!authorization.empty()) context_.AddMetadata("authorization", authorization);
    self_ = shared_from_this();
    peer.async()->Download(&context_, &request_, this);
    StartRead(&chunk_);
    StartCall();
  }

  void Cancel() { context_.TryCancel(); }

 private:
  void OnReadDone(bool ok) override {
    if (!ok) return;
    refusal_ = TakeChunk();
    chunk_.Clear();
    refusal_.ok() ? StartRead(&chunk_) : Cancel();
  }

  absl::Status TakeChunk() {
    if (chunk_.has_type()) {
      TY_ASSIGN_OR_RETURN(const TensorType type, wire::FromWire(chunk_.type()));
      if (type != upload_->type())
        return InvalidArgument("the source is %v, and the target %v", type, upload_->type());
    }
    const auto bytes = static_cast<std::int64_t>(chunk_.data().size());
    state_.bytes_pulled += bytes;
    return CopyIn(state_, *upload_, chunk_.data().Chunks(), bytes);
  }

  void OnDone(const grpc::Status& status) override {
    const std::shared_ptr<PeerDownload> self = std::move(self_);
    upload_.reset();
    refusal_.Update(wire::FromGrpc(status, context_));
    done_(refusal_);
  }

  State& state_;
  const v1::DownloadRequest request_;
  std::shared_ptr<Upload> upload_;
  const Done done_;
  std::shared_ptr<PeerDownload> self_;
  grpc::ClientContext context_;
  v1::TensorChunk chunk_;
  absl::Status refusal_;
};

std::string AuthorizationOf(const Context& context) {
  const auto header = context.client_metadata().find("authorization");
  if (header == context.client_metadata().end()) return "";
  return {header->second.data(), header->second.size()};
}

class PullCall final : public UploadCall<Call<UnaryReactor>> {
 public:
  PullCall(const Caller& caller, Context& context, const v1::PullRequest& request,
           v1::UploadResponse& response)
      : UploadCall(caller, context, response),
        request_(request),
        authorization_(AuthorizationOf(context)) {}

 private:
  absl::Status Begin() override {
    TY_ASSIGN_OR_RETURN(peer_, state().shared.peers->Find(request_.peer()));
    if (request_.source().plain_numbers() || request_.source().first_element() != 0)
      return InvalidArgument("plain_numbers and first_element are only for Download");
    // gRPC would abort on sending it.
    if (!std::ranges::all_of(authorization_, absl::ascii_isprint))
      return InvalidArgument("a token takes only printable ASCII characters");
    return Start(request_.target());
  }

  absl::Status Receive() override {
    download_ = std::make_shared<PeerDownload>(
        state(), request_.source(), upload(), Resume([this](const absl::Status& status) {
          if (status.ok()) return Complete();
          return WithContext("copying from " + Quoted(request_.peer()), status);
        }));
    download_->Start(*peer_, authorization_);
    return absl::OkStatus();
  }

  void OnError(const absl::Status& error) override {
    if (download_ != nullptr) download_->Cancel();
    UploadCall::OnError(error);
  }

  const v1::PullRequest& request_;
  const std::string authorization_;
  v1::TensorService::Stub* peer_ = nullptr;
  std::shared_ptr<PeerDownload> download_;
};

}  // namespace

UnaryReactor* StartPull(const Caller& caller, Context& context, const v1::PullRequest& request,
                        v1::UploadResponse& response) {
  return PullCall::Launch(std::make_shared<PullCall>(caller, context, request, response));
}

}  // namespace tensoryard::server
