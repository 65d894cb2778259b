#include <google/protobuf/arena.h>

#include <array>

#include "server/calls/call.h"
#include "server/calls/calls.h"
#include "server/sessions/commands.h"
#include "server/sessions/replies.h"

namespace tensoryard::server {
namespace {

// The stream is not read while this many replies are owed, nor while the session's queue is full.
constexpr std::size_t kMaxOwedReplies = 16384;
constexpr std::uint64_t kAcknowledgeEvery = 1024;
constexpr std::size_t kAcknowledgeBytes = 4 * kMiB;

class RunCall final : public Call<RunReactor> {
 public:
  using Call::Call;

 private:
  absl::Status Begin() override {
    AwaitClient();
    ReadBatch();
    return absl::OkStatus();
  }

  bool is_work() const override { return false; }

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
    if (batch_->has_acknowledged()) last_sent_ = batch_->acknowledged();
    v1::SessionPoint point;
    point.set_id(batch_->session());
    return Join(point, [this] {
      session()->outbox()->Listen(
          Resume([this](const absl::Status& status) { return status.ok() ? Proceed() : status; }));
      return Apply();
    });
  }

  absl::Status Apply() {
    if (last_sent_) session()->sent().Forget(std::min(batch_->acknowledged(), *last_sent_));
    for (const v1::Command& command : batch_->commands())
      unacknowledged_bytes_ += command.write().tensor().data().size();
    auto resume = Resume([this](const absl::Status& applied) {
      TY_RETURN_IF_ERROR(applied);
      wants_batch_ = true;
      return Proceed();
    });
    session()->commands().Run([this, self = shared_from_this(), resume] {
      if (const absl::Status applied = ApplyBatch(caller(), *session(), *batch_); !applied.ok()) {
        return resume(applied);
      }
      session()->work().queue().WhenNotFull([resume] { resume(absl::OkStatus()); });
    });
    return absl::OkStatus();
  }

  absl::Status WriteWhatIsDue() {
    const std::uint64_t received = session()->sequence().received();
    const auto collect = [&](v1::RunResponse& response) {
      response.set_received(received);
      return CollectReplies(caller(), *session()->outbox(), response);
    };
    response_.Clear();
    if (last_sent_) {
      TY_ASSIGN_OR_RETURN(kept_, session()->sent().After(*last_sent_, collect));
      if (kept_ != nullptr) last_sent_ = kept_->number();
      response_.set_received(received);
    } else {
      TY_RETURN_IF_ERROR(collect(response_));
    }
    const v1::RunResponse& response = kept_ != nullptr ? *kept_ : response_;
    if (!response.replies().empty() || !acknowledged_ ||
        received - *acknowledged_ >= kAcknowledgeEvery ||
        unacknowledged_bytes_ >= kAcknowledgeBytes) {
      acknowledged_ = response.received();
      unacknowledged_bytes_ = 0;
      Write(response);
    }
    return absl::OkStatus();
  }

  // Writes and reads whatever is now due.
  absl::Status Proceed() {
    Outbox& outbox = *session()->outbox();
    if (!writing()) TY_RETURN_IF_ERROR(WriteWhatIsDue());
    if (wants_batch_ && outbox.owed() < kMaxOwedReplies) {
      wants_batch_ = false;
      ReadBatch();
    }
    if (client_finished_ && !writing() && outbox.owed() == 0) End(absl::OkStatus());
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
  std::size_t unacknowledged_bytes_ = 0;
  // On a stream whose responses are kept: the last one's number, and it while it is being written.
  std::optional<std::uint64_t> last_sent_;
  ReplyLog::Response kept_;
  bool wants_batch_ = false;
  bool client_finished_ = false;
};

}  // namespace

RunReactor* StartRun(const Caller& caller, Context& context) {
  return RunCall::Launch(std::make_shared<RunCall>(caller, context));
}

}  // namespace tensoryard::server
