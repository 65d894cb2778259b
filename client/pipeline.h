#pragma once

#include <google/protobuf/arena.h>

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "absl/functional/function_ref.h"
#include "client/rpc.h"

namespace tensoryard::client {

// A session's Run stream. It has no thread: whoever fills a batch sends it, and whoever waits for a
// reply reads. Small commands are held back until there is a batch of them or someone waits, which
// no caller can tell from the server being slow. Thread-safe.
class Pipeline {
 public:
  using Fill = absl::FunctionRef<void(v1::Command&)>;

  // `weight` for a command that should go out at once.
  static constexpr std::int64_t kUrgent = 256 * kKiB;

  Pipeline(Stub& stub, const std::string& session);
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline();

  // Queues a command that has no reply. `weight` is the bytes that it carries, computes on or
  // frees. Blocks while too much is in flight.
  absl::Status Send(std::int64_t weight, Fill fill);
  void Release(std::uint64_t handle, std::int64_t weight);

  // Sends a command and waits for its reply.
  absl::StatusOr<v1::Reply> Request(Fill fill);

  // Sends what is held back, and returns the point just after it.
  absl::StatusOr<v1::SessionPoint> Flush();

 private:
  // These need `sending_`.
  v1::Command& AddCommand();
  absl::Status Queued(std::int64_t weight);
  absl::Status WriteBatch();

  absl::Status ReadUntil(absl::FunctionRef<bool()> done);

  const std::string session_;
  grpc::ClientContext context_;
  const std::unique_ptr<grpc::ClientReaderWriter<v1::RunRequest, v1::RunResponse>> stream_;

  std::mutex sending_;
  google::protobuf::Arena arena_;
  v1::RunRequest* batch_ = nullptr;
  // In the batch. One list serves all its releases: nothing after them can use those handles.
  std::vector<std::uint64_t> releases_;
  std::int64_t weight_ = 0;
  std::uint64_t last_sequence_ = 0;

  std::mutex receiving_;
  std::condition_variable arrived_;
  bool reading_ = false;
  std::uint64_t acknowledged_ = 0;
  std::unordered_map<std::uint64_t, v1::Reply> replies_;
  absl::Status ended_;
};

}  // namespace tensoryard::client
