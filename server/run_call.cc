#include <google/protobuf/arena.h>

#include <array>

#include "server/call.h"
#include "server/calls.h"
#include "server/commands.h"

namespace tensoryard::server {
namespace {

// The stream is not read while this many replies are owed, nor while the session's queue is full.
constexpr std::size_t kMaxOwedReplies = 16384;
constexpr std::uint64_t kAcknowledgeEvery = 1024;

class RunCall final : public Call<RunReactor> {
 public:
  using Call::Call;

 private:
  absl::Status Begin() override {
    AwaitClient();
    ReadBatch();
    return absl::OkStatus();
  }

  void ReadBatch() {
    arena_.Reset();
    batch_ = google::protobuf::Arena::Create<v1::RunRequest>(&arena_);
    StartRead(batch_);
  }

  void OnReadDone(bool ok) override {
    Enter([this, ok] {
      if (ok) return session() == nullptr ? Attach() : Apply();
      TY_RETURN_IF_ERROR(CheckNotCancelled());
      client_finished_ = true;
      if (session() == nullptr) End(absl::OkStatus());
      return session() == nullptr ? absl::OkStatus() : Proceed();
    });
  }

  absl::Status Attach() {
    StopAwaitingClient();
    if (batch_->session().empty()) {
      return InvalidArgument("the first message of Run must name a session from OpenSession");
    }
    v1::SessionPoint point;
    point.set_id(batch_->session());
    return Join(point, [this] {
      session()->outbox()->Listen(
          Resume([this](const absl::Status& status) { return status.ok() ? Proceed() : status; }));
      return Apply();
    });
  }

  absl::Status Apply() {
    auto resume = Resume([this](const absl::Status& applied) {
      TY_RETURN_IF_ERROR(applied);
      wants_batch_ = true;
      return Proceed();
    });
    session()->commands().Run([this, self = shared_from_this(), resume] {
      if (const absl::Status applied = ApplyBatch(state(), *session(), *batch_); !applied.ok()) {
        return resume(applied);
      }
      session()->work().queue().WhenNotFull([resume] { resume(absl::OkStatus()); });
    });
    return absl::OkStatus();
  }

  // Writes and reads whatever is now due.
  absl::Status Proceed() {
    Outbox& outbox = *session()->outbox();
    if (!writing()) {
      response_.Clear();
      TY_RETURN_IF_ERROR(CollectReplies(state(), outbox, response_));
      const std::uint64_t received = session()->sequence().received();
      if (!response_.replies().empty() || !acknowledged_ ||
          received - *acknowledged_ >= kAcknowledgeEvery) {
        acknowledged_ = received;
        response_.set_received(received);
        Write(response_);
      }
    }
    if (wants_batch_ && outbox.owed() < kMaxOwedReplies) {
      wants_batch_ = false;
      ReadBatch();
    }
    if (client_finished_ && outbox.owed() == 0) End(absl::OkStatus());
    return absl::OkStatus();
  }

  void OnWriteDone(bool ok) override {
    AfterWrite(ok, [this] { return Proceed(); });
  }

  // Enough for a small batch to be parsed without malloc.
  alignas(16) std::array<char, 4 * kKiB> arena_start_;
  google::protobuf::Arena arena_{arena_start_.data(), arena_start_.size()};
  v1::RunRequest* batch_ = nullptr;
  v1::RunResponse response_;
  std::optional<std::uint64_t> acknowledged_;
  bool wants_batch_ = false;
  bool client_finished_ = false;
};

}  // namespace

RunReactor* StartRun(State& state, Context& context) {
  return RunCall::Launch(std::make_shared<RunCall>(state, context));
}

}  // namespace tensoryard::server
