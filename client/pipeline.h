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

// A session's Run stream. It has no thread: whoever fills a batch sends it, and whoever waits for a
// reply reads. Small commands are held back until there is a batch of them or someone waits, which
// no caller can tell from the server being slow. Batches are kept until the server has them, and
// sent again on a new stream if the connection breaks. Thread-safe.
class Pipeline {
 public:
  using Fill = absl::FunctionRef<void(v1::Command&)>;

  // `weight` for a command that should go out at once.
  static constexpr std::int64_t kUrgent = 256 * kKiB;

  Pipeline(Link& link, const std::string& session);
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline();

  // Decides how long a command may be held back.
  struct Urgency {
    // The bytes that it carries or computes on.
    std::int64_t weight = 0;
    // For an op that gains from arriving with the releases after it: its first result.
    std::optional<std::uint64_t> deferred_result;
    // For an assignment: the old value, which the server copies unless its release comes too.
    std::optional<std::uint64_t> replaced;
  };

  // Queues a command that has no reply. Blocks while too much is in flight.
  absl::Status Send(const Urgency& urgency, Fill fill);
  // The release frees `bytes`, unless the op that gives the handle `maker` is still held back.
  void Release(std::uint64_t handle, std::int64_t bytes, std::uint64_t maker);

  // Sends a command and waits for its reply.
  absl::StatusOr<v1::Reply> Request(Fill fill);

  // As Request, for a command that changes names. If the session is lost after the command may have
  // gone out, the error says that its outcome is unknown.
  absl::StatusOr<v1::Reply> RequestChange(Fill fill);

  // Fails if the session is lost. It takes a round trip, but waits for no queued work.
  absl::Status Ping();
  // The same, but it takes no round trip while the connection seems sound.
  absl::Status CheckOpen();

  // Sends what is held back, and returns the point just after it.
  absl::StatusOr<v1::SessionPoint> Flush();
  // Held back or not. Never blocks.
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
  // These are for whoever is reading.
  absl::Status ReadOrReconnect(v1::RunResponse& response);
  // If batches are unconfirmed, this first reads which of them have arrived, and then returns true.
  // Sending them all again could fill each new stream, where a proxy limits a stream's size.
  bool OpenStream(v1::RunResponse& answer);

  Link& link_;
  const std::string session_;

  Mutex sending_;
  std::unique_ptr<Batch> batch_ ABSL_GUARDED_BY(sending_) = std::make_unique<Batch>();
  // In the batch. One list serves all its releases: nothing after them can use those handles.
  std::vector<std::uint64_t> releases_ ABSL_GUARDED_BY(sending_);
  std::int64_t weight_ ABSL_GUARDED_BY(sending_) = 0;
  // This handle and the later ones have no memory until the batch goes.
  std::optional<std::uint64_t> first_held_back_ ABSL_GUARDED_BY(sending_);
  // What the batch's last command replaces, until it is released.
  std::optional<std::uint64_t> awaited_release_ ABSL_GUARDED_BY(sending_);
  std::atomic<std::uint64_t> last_sequence_ = 0;

  // Writers use the stream under this lock. Only the reader replaces the stream, taking the lock to
  // do so, and so it may read without.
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
