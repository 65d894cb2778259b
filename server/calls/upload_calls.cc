#include <array>

#include "server/calls/upload_call.h"
#include "server/calls/window_call.h"

namespace tensoryard::server {
namespace {

class StreamedUploadCall final : public UploadCall<Call<UploadReactor>> {
 public:
  using UploadCall::UploadCall;

 private:
  absl::Status Begin() override {
    AwaitClient();
    StartRead(&request_);
    return absl::OkStatus();
  }

  void OnReadDone(bool ok) override {
    Enter([this, ok] {
      StopAwaitingClient();
      if (upload() == nullptr) {
        if (ok && request_.has_target()) return Start(request_.target());
        return InvalidArgument("an upload's first message must have a target");
      }
      if (ok) return TakeMessage();
      TY_RETURN_IF_ERROR(CheckNotCancelled());
      turn_.reset();
      return Complete();
    });
  }

  absl::Status Receive() override {
    if (!request_.data().empty()) return TakeMessage();
    state().shared.upload_turns.Await(Resume([this](UploadTurns::Turn turn) {
      turn_ = std::move(turn);
      StartSendInitialMetadata();
      return TakeMessage();
    }));
    return absl::OkStatus();
  }

  absl::Status TakeMessage() {
    const absl::Cord& data = request_.data();
    TY_RETURN_IF_ERROR(
        CopyIn(state(), *upload(), data.Chunks(), static_cast<std::int64_t>(data.size())));
    // Frees this message's buffers, so that the next can reuse them while they are in cache.
    request_.Clear();
    return Begin();
  }

  v1::UploadRequest request_;
  UploadTurns::Turn turn_;
};

class SharedUploadCall final : public UploadCall<WindowCall> {
 public:
  SharedUploadCall(const Caller& caller, Context& context, const v1::UploadSharedRequest& request,
                   v1::UploadResponse& response)
      : UploadCall(caller, context, response), request_(request) {}

 private:
  absl::Status Begin() override {
    TY_RETURN_IF_ERROR(OpenWindow(request_.mailbox()));
    return Start(request_.target());
  }

  absl::Status Receive() override {
    UseWindow(
        [&state = state(), upload = upload()](wire::Window& window) {
          return window.Receive([&](std::span<const std::byte> slot) {
            state.bytes_shared += std::ssize(slot);
            return CopyIn(state, *upload, std::array{slot}, std::ssize(slot));
          });
        },
        [this] { return Complete(); });
    return absl::OkStatus();
  }

  const v1::UploadSharedRequest& request_;
};

}  // namespace

UploadReactor* StartUpload(const Caller& caller, Context& context, v1::UploadResponse& response) {
  return StreamedUploadCall::Launch(
      std::make_shared<StreamedUploadCall>(caller, context, response));
}

UnaryReactor* StartUploadShared(const Caller& caller, Context& context,
                                const v1::UploadSharedRequest& request,
                                v1::UploadResponse& response) {
  return SharedUploadCall::Launch(
      std::make_shared<SharedUploadCall>(caller, context, request, response));
}

}  // namespace tensoryard::server
