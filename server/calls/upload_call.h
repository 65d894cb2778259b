#pragma once

#include <cstring>

#include "engine/cpu/row_copy.h"
#include "server/calls/call.h"
#include "server/calls/calls.h"
#include "server/messages/name_messages.h"
#include "server/messages/tensor_messages.h"
#include "server/sessions/name_changes.h"

namespace tensoryard::server {

// Appends `pieces`, which take `bytes` in all, to the upload.
template <typename Pieces>
absl::Status CopyIn(State& state, Upload& upload, const Pieces& pieces, std::int64_t bytes) {
  TY_ASSIGN_OR_RETURN(std::byte * to, upload.Claim(bytes));
  // A large tensor will have left the cache before anything reads it.
  const bool streaming = upload.type().byte_size() >= kStreamingBytes;
  for (const auto& piece : pieces) {
    if (streaming) {
      cpu::StreamBytes(to, piece.data(), std::ssize(piece));
    } else {
      std::memcpy(to, piece.data(), piece.size());
    }
    to += piece.size();
  }
  cpu::FinishStreaming();
  state.bytes_received += bytes;
  return absl::OkStatus();
}

// The steps before and after an upload's bytes arrive, however they travel. `Base` is a Call.
template <typename Base>
class UploadCall : public Base {
 public:
  UploadCall(const Caller& caller, Context& context, v1::UploadResponse& response)
      : Base(caller, context), response_(response) {}

 protected:
  // Called when the upload has its memory. It receives the bytes, and must lead to a call of
  // Complete.
  virtual absl::Status Receive() = 0;

  const std::shared_ptr<Upload>& upload() const { return upload_; }

  absl::Status Start(const v1::UploadTarget& target) {
    return this->Join(target.session(), [this, &target] { return Prepare(target); });
  }

  absl::Status Complete() {
    TY_RETURN_IF_ERROR(upload_->Finish());
    ValuePtr value = std::exchange(upload_, nullptr)->value();
    if (change_.empty()) {
      // A client that drops the tensor on hearing back must find its memory free.
      value.reset();
      this->End(absl::OkStatus());
      return absl::OkStatus();
    }
    Session& work = this->session()->work();
    ChangeNames(this->caller(), work, change_, {std::move(value)},
                this->Resume([this](const absl::StatusOr<NameInfos>& named) {
                  if (named.ok())
                    ToWire(this->state().engine, named->front(), *response_.mutable_stored());
                  this->End(named.status());
                  return absl::OkStatus();
                }));
    work.Pump();
    return absl::OkStatus();
  }

  void OnError(const absl::Status& error) override {
    if (upload_ != nullptr && !absl::IsCancelled(error)) upload_->Fail(error);
    upload_.reset();
    Base::OnError(error);
  }

 private:
  absl::Status Prepare(const v1::UploadTarget& target) {
    ClientSession& session = *this->session();
    if (!target.name().empty()) {
      TY_ASSIGN_OR_RETURN(change_.emplace_back(), ChangeFromWire(target.name(), target.rule()));
      TY_RETURN_IF_ERROR(CheckGroup(change_));
      // This spares the client from sending bytes that would be refused.
      TY_RETURN_IF_ERROR(CheckMayChange(this->caller(), change_));
      if (!change_[0].takes_values() || change_[0].takes_rows()) {
        return InvalidArgument(
            "an upload can only store, append, accumulate, or assign with an index");
      }
      TY_RETURN_IF_ERROR(session.work().queue().CheckNotOverrun());
      TY_ASSIGN_OR_RETURN(upload_, BeginUpload(session.work(), target.type(), target.device()));
      session.work().Pump();
    } else if (!target.session().id().empty()) {
      TY_ASSIGN_OR_RETURN(upload_, session.handles().TakeUpload(target.handle()));
    } else {
      return InvalidArgument("an upload needs a name, or a handle and its session");
    }
    upload_->memory()->WhenReady([resume = this->Resume([this] {
      TY_RETURN_IF_ERROR(upload_->memory()->get().status());
      return Receive();
    })](const Value&) { resume(); });
    return absl::OkStatus();
  }

  v1::UploadResponse& response_;
  std::vector<Change> change_;  // Holds one change if the upload is to a name.
  std::shared_ptr<Upload> upload_;
};

}  // namespace tensoryard::server
