#include <future>

#include "server/calls/chunk_call.h"
#include "server/calls/window_call.h"
#include "server/messages/tensor_messages.h"

namespace tensoryard::server {
namespace {

absl::StatusOr<ValuePtr> FindSource(ClientSession& session, const v1::DownloadRequest& request) {
  if (request.has_name()) return LoadNamed(session.work(), request.name());
  if (request.has_handle() && !request.session().id().empty()) {
    return session.handles().Find(request.handle());
  }
  return InvalidArgument("a download needs a name, or a handle and its session");
}

// Copies a tensor's elements out in order, for a thread that may wait while a name is read.
class ElementReader {
 public:
  ElementReader(State& state, std::shared_ptr<ClientSession> session, Tensor tensor)
      : state_(state), session_(std::move(session)), tensor_(std::move(tensor)) {
    if (!tensor_.is_paged()) part_ = tensor_;
  }

  absl::Status Fill(std::span<std::byte> to) {
    const std::int64_t width = ItemSize(tensor_.dtype());
    while (!to.empty()) {
      if (!part_ || taken_ == part_->element_count()) {
        part_.reset();
        TY_ASSIGN_OR_RETURN(part_, NextPart());
        taken_ = 0;
      }
      const std::int64_t count = std::min(std::ssize(to) / width, part_->element_count() - taken_);
      TY_RETURN_IF_ERROR(CopyOut(state_, *part_, taken_, count, to.data()));
      taken_ += count;
      position_ += count;
      to = to.subspan(count * width);
    }
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<Tensor> NextPart() const {
    std::promise<absl::StatusOr<Tensor>> promise;
    std::future<absl::StatusOr<Tensor>> part = promise.get_future();
    session_->work().FetchPart(tensor_, position_,
                               [promise = std::move(promise)](absl::StatusOr<Tensor> read) mutable {
                                 promise.set_value(std::move(read));
                               });
    return part.get();
  }

  State& state_;
  std::shared_ptr<ClientSession> session_;
  Tensor tensor_;
  std::int64_t position_ = 0;
  std::optional<Tensor> part_;
  std::int64_t taken_ = 0;  // Of the part.
};

class DownloadCall final : public ChunkCall {
 public:
  DownloadCall(const Caller& caller, Context& context, const v1::DownloadRequest& request)
      : ChunkCall(caller, context), request_(request) {}

 private:
  absl::Status Begin() override {
    return Join(request_.session(), [this] {
      TY_ASSIGN_OR_RETURN(ValuePtr value, FindSource(*session(), request_));
      return Send({{request_.name(), std::move(value)}},
                  request_.plain_numbers() ? Contents::kPlainNumbers : Contents::kBytes,
                  request_.first_element());
    });
  }

  const v1::DownloadRequest& request_;
};

class DownloadSharedCall final : public WindowCall {
 public:
  DownloadSharedCall(const Caller& caller, Context& context,
                     const v1::DownloadSharedRequest& request, v1::DownloadSharedResponse& response)
      : WindowCall(caller, context), request_(request), response_(response) {}

 private:
  absl::Status Begin() override {
    if (request_.source().first_element() != 0)
      return InvalidArgument("first_element is only for Download");
    TY_RETURN_IF_ERROR(OpenWindow(request_.mailbox()));
    return Join(request_.source().session(), [this] {
      TY_ASSIGN_OR_RETURN(const ValuePtr value, FindSource(*session(), request_.source()));
      session()->work().Fetch(value, Resume([this](const absl::StatusOr<Tensor>& tensor) {
                                if (tensor.ok()) Send(*tensor);
                                return tensor.status();
                              }));
      session()->work().Pump();
      return absl::OkStatus();
    });
  }

  void Send(const Tensor& tensor) {
    wire::SetType(tensor.type(), *response_.mutable_type());
    UseWindow(
        [&state = state(), bytes = tensor.byte_size(),
         reader = ElementReader(state(), session(), tensor)](wire::Window& window) mutable {
          return window.Send(bytes, [&](std::int64_t /*offset*/, std::span<std::byte> slot) {
            state.bytes_sent += std::ssize(slot);
            state.bytes_shared += std::ssize(slot);
            return reader.Fill(slot);
          });
        },
        [this] {
          End(absl::OkStatus());
          return absl::OkStatus();
        });
  }

  const v1::DownloadSharedRequest& request_;
  v1::DownloadSharedResponse& response_;
};

}  // namespace

ChunkReactor* StartDownload(const Caller& caller, Context& context,
                            const v1::DownloadRequest& request) {
  return DownloadCall::Launch(std::make_shared<DownloadCall>(caller, context, request));
}

UnaryReactor* StartDownloadShared(const Caller& caller, Context& context,
                                  const v1::DownloadSharedRequest& request,
                                  v1::DownloadSharedResponse& response) {
  return DownloadSharedCall::Launch(
      std::make_shared<DownloadSharedCall>(caller, context, request, response));
}

}  // namespace tensoryard::server
