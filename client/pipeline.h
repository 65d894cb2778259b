#pragma once

#include <google/protobuf/arena.h>

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "absl/functional/function_ref.h"
#include "client/link.h"
#include "engine/core/mutex.h"

namespace tensoryard::client {

// A session's Run call. It has no thread: whoever fills a batch sends it, and whoever waits for a
// reply reads. Small commands are held back until there is a batch of them or someone waits, which
// no caller can tell from the server being slow. Batches are kept until the server has them, and
// are sent again in a new Run call if the connection breaks. Thread-safe.
class Pipeline {
 public:
  using Fill = absl::FunctionRef<void(v1::Command&)>;

  // A batch is sent once its weight reaches this. A command of this weight goes out at once.
  static constexpr std::int64_t kUrgent = 256 * kKiB;

  Pipeline(Link& link, const std::string& session);
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline();

  // Decides how long a command may be held back.
  struct Urgency {
    // The bytes that the command carries or computes on.
    std::int64_t weight = 0;
    // The handle of the op's first result, if the op gains from arriving with the releases after
    // it.
    std::optional<std::uint64_t> deferred_result;
    // For an assignment, the old value's handle. The server copies that value unless its release is
    // in the same batch.
    std::optional<std::uint64_t> replaced;
  };

  // Queues a command that has no reply. Blocks while too much is in flight.
  absl::Status Send(const Urgency& urgency, Fill fill);
  // Queues the release of a handle. That frees `bytes` on the server, unless the op whose result is
  // `maker` is still held back.
  void Release(std::uint64_t handle, std::int64_t bytes, std::uint64_t maker);

  // Sends a command and waits for its reply.
  absl::StatusOr<v1::Reply> Request(Fill fill);

  // Like Request, for a command that changes names. If the session is lost after the command may
  // have gone out, the error says that its outcome is unknown.
  absl::StatusOr<v1::Reply> RequestChange(Fill fill);

  // Fails if the session is lost. It takes a round trip, but waits for no queued work.
  absl::Status Ping();
  // Like Ping, but takes no round trip while the connection seems sound.
  absl::Status CheckOpen();

  // Sends the commands that are held back, and returns the point in the session just after them.
  absl::StatusOr<v1::SessionPoint> Flush();
  // The number of the last command, whether it has been sent or not. Never blocks.
  std::uint64_t last_sequence() const { return last_sequence_; }

 private:
  struct Batch {
    google::protobuf::Arena arena;
    v1::RunRequest& request = *google::protobuf::Arena::Create<v1::RunRequest>(&arena);
    std::uint64_t last_sequence = 0;
    std::int64_t tensor_bytes = 0;
  };

  v1::Command& AddCommand() ABSL_EXCLUSIVE_LOCKS_REQUIRED(sending_);
  absl::Status WriteBatch() ABSL_EXCLUSIVE_LOCKS_REQUIRED(sending_);

  absl::Status Ended();
  absl::Status ReadUntil(absl::FunctionRef<bool()> done);
  // Only the thread that is reading calls this.
  absl::Status ReadOrReconnect(v1::RunResponse& response);
  // Opens a new Run call, for the constructor or the thread that is reading. If batches are
  // unconfirmed, it reads the first response into `answer`, sends again those that have not
  // arrived, and returns true. Sending them all could fill each new call, where a proxy limits a
  // call's size.
  bool OpenStream(v1::RunResponse& answer);

  Link& link_;
  const std::string session_;

  Mutex sending_;
  std::unique_ptr<Batch> batch_ ABSL_GUARDED_BY(sending_) = std::make_unique<Batch>();
  // The handles that the batch releases. One command at its end releases them all, since no later
  // command can use them.
  std::vector<std::uint64_t> releases_ ABSL_GUARDED_BY(sending_);
  std::int64_t weight_ ABSL_GUARDED_BY(sending_) = 0;
  // The first result of a deferred op in the batch. It and later handles have no memory on the
  // server until the batch is sent.
  std::optional<std::uint64_t> first_held_back_ ABSL_GUARDED_BY(sending_);
  // The handle that the batch's last command replaces, until that handle is released.
  std::optional<std::uint64_t> awaited_release_ ABSL_GUARDED_BY(sending_);
  std::atomic<std::uint64_t> last_sequence_ = 0;

  // Writers use `stream_` under this lock. Only the reader replaces `stream_`, taking the lock to
  // do so, and so it may read without the lock.
  Mutex writing_;
  std::unique_ptr<CallContext> context_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::RunRequest, v1::RunResponse>> stream_;
  std::deque<std::unique_ptr<Batch>> unconfirmed_ ABSL_GUARDED_BY(writing_);
  std::int64_t unconfirmed_bytes_ ABSL_GUARDED_BY(writing_) = 0;
  std::atomic<int> streams_opened_ = 0;
  // How many streams in a row a proxy has cut with no more commands confirmed than this.
  int fruitless_cuts_ ABSL_GUARDED_BY(writing_) = 0;
  std::uint64_t confirmed_at_last_break_ ABSL_GUARDED_BY(writing_) = 0;

  Mutex receiving_;
  Condition arrived_;
  bool reading_ ABSL_GUARDED_BY(receiving_) = false;
  std::atomic<std::uint64_t> confirmed_ = 0;
  std::atomic<std::uint64_t> last_response_ = 0;
  std::unordered_map<std::uint64_t, v1::Reply> replies_ ABSL_GUARDED_BY(receiving_);
  absl::Status ended_ ABSL_GUARDED_BY(receiving_);
};

}  // namespace tensoryard::client
