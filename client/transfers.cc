#include "client/transfers.h"

#include <algorithm>
#include <future>

#include "absl/strings/cord.h"
#include "engine/core/status.h"
#include "wire/window.h"

namespace tensoryard::client {
namespace {

// A smaller tensor would not pay for setting a window up.
constexpr std::int64_t kSmallestShared = 8 * kMiB;
// A smaller one costs the daemon too little memory to be worth a round trip.
constexpr std::int64_t kSmallestAwaitingTurn = kMiB;

using AsyncStub = class Stub::async;

// Makes a call while `move` uses the window that it opens. FAILED_PRECONDITION means that there was
// no window, and that nothing has happened.
template <typename Request, typename Response>
absl::Status ThroughWindow(Link& link,
                           void (AsyncStub::*method)(grpc::ClientContext*, const Request*,
                                                     Response*, std::function<void(grpc::Status)>),
                           Request& request, absl::FunctionRef<absl::Status(wire::Window&)> move) {
  TY_ASSIGN_OR_RETURN(const wire::Mailbox mailbox, wire::Mailbox::Open());
  request.mutable_mailbox()->set_name(mailbox.name());
  request.mutable_mailbox()->set_proof(mailbox.proof());
  CallContext context(link);
  Response response;
  const auto finished = std::make_shared<std::promise<grpc::Status>>();
  (link.stub().async()->*method)(&context, &request, &response,
                                 [&mailbox, finished](grpc::Status status) {
                                   mailbox.StopWaiting();
                                   finished->set_value(std::move(status));
                                 });
  // If either end fails, the other finds the window closed, and the call's status says why.
  if (const auto window = mailbox.AwaitWindow(); window.ok()) {
    move(**window).IgnoreError();
  } else if (!absl::IsCancelled(window.status())) {
    context.TryCancel();
  }
  return FromGrpc(finished->get_future().get(), context);
}

}  // namespace

absl::Status Transfers::Upload(const v1::UploadTarget& target, const Source& source) const {
  if (try_window_ && source.bytes >= kSmallestShared) {
    v1::UploadSharedRequest request;
    *request.mutable_target() = target;
    absl::Status from_source;
    absl::Status status =
        ThroughWindow(link_, &AsyncStub::UploadShared, request, [&](wire::Window& window) {
          return window.Send(source.bytes, [&](std::int64_t offset, std::span<std::byte> slot) {
            return from_source = source.fill(offset, slot);
          });
        });
    TY_RETURN_IF_ERROR(from_source);
    if (!absl::IsFailedPrecondition(status)) return status;
  }
  return UploadStreamed(target, source);
}

absl::Status Transfers::Download(const v1::DownloadRequest& source, std::int64_t bytes,
                                 Sink sink) const {
  if (try_window_ && source.first_element() == 0 && bytes >= kSmallestShared) {
    v1::DownloadSharedRequest request;
    *request.mutable_source() = source;
    absl::Status from_sink;
    absl::Status status =
        ThroughWindow(link_, &AsyncStub::DownloadShared, request, [&](wire::Window& window) {
          return window.Receive(
              [&](std::span<const std::byte> slot) { return from_sink = sink(slot); });
        });
    TY_RETURN_IF_ERROR(from_sink);
    if (!absl::IsFailedPrecondition(status)) return status;
  }
  return DownloadStreamed(source, bytes, sink);
}

absl::Status Transfers::UploadStreamed(const v1::UploadTarget& target, const Source& source) const {
  // gRPC sends the caller's memory as it is, so we return only once it has let go of all of it.
  std::promise<void> returned;
  const std::future<void> all_returned = returned.get_future();
  absl::Status status;
  {
    const absl::Cord whole = absl::MakeCordFromExternal(
        std::string_view(reinterpret_cast<const char*>(source.data),
                         source.data == nullptr ? 0 : source.bytes),
        [returned = std::move(returned)]() mutable { returned.set_value(); });
    CallContext context(link_);
    v1::UploadResponse response;
    Stub& stub = link_.StubForTransfer(source.bytes);
    const auto stream = stub.Upload(&context, &response);
    const std::jthread prodding = link_.KeepProdding(stub);
    v1::UploadRequest request;
    *request.mutable_target() = target;
    if (source.bytes >= kSmallestAwaitingTurn && stream->Write(request)) {
      stream->WaitForInitialMetadata();
      request.clear_target();
    }
    for (std::int64_t sent = 0; sent < source.bytes; sent += wire::kChunkBytes) {
      std::string piece(
          whole.empty() ? std::min<std::int64_t>(wire::kChunkBytes, source.bytes - sent) : 0, '\0');
      if (whole.empty()) status = source.fill(sent, std::as_writable_bytes(std::span(piece)));
      const absl::Cord filled(std::move(piece));
      request.set_data(whole.empty() ? filled : whole.Subcord(sent, wire::kChunkBytes));
      if (!status.ok() || !stream->Write(request)) break;
      request.clear_target();
    }
    status.ok() ? void(stream->WritesDone()) : context.TryCancel();
    status.Update(FromGrpc(stream->Finish(), context));
  }
  all_returned.wait();
  return status;
}

absl::Status Transfers::DownloadStreamed(const v1::DownloadRequest& source, std::int64_t bytes,
                                         Sink sink) const {
  CallContext context(link_);
  Stub& stub = link_.StubForTransfer(bytes);
  std::optional<wire::FrugalMalloc> frugal;
  if (&stub != &link_.stub()) frugal.emplace();
  const auto stream = stub.Download(&context, source);
  absl::Status status;
  for (v1::TensorChunk chunk; status.ok() && stream->Read(&chunk); chunk.Clear()) {
    for (const std::string_view piece : chunk.data().Chunks()) {
      if (status.ok()) status = sink(std::as_bytes(std::span(piece)));
    }
    if (frugal) frugal->NoteFreed(static_cast<std::int64_t>(chunk.data().size()));
  }
  if (!status.ok()) context.TryCancel();
  status.Update(FromGrpc(stream->Finish(), context));
  return status;
}

}  // namespace tensoryard::client
