#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "client/client.h"
#include "client/inference.h"
#include "client/pipeline.h"
#include "client/transfers.h"
#include "engine/core/mutex.h"

namespace tensoryard::client {

// One open session on a server. Session and Array are handles to it.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  static absl::StatusOr<std::shared_ptr<Connection>> Open(const std::string& address,
                                                          const ConnectOptions& options);
  Connection(std::unique_ptr<Link> link, std::string session, bool try_window);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  // gRPC's threads and locks do not survive a fork, so every entry point calls this first.
  static absl::Status CheckNotForked();

  static Connection& Of(const Array& array);
  absl::StatusOr<std::uint64_t> HandleOf(const Array& array) const;

  absl::StatusOr<Array> Put(const TensorType& type, std::span<const std::byte> bytes,
                            std::string_view device);
  absl::StatusOr<Array> PutPieces(const TensorType& type, Fill fill, std::string_view device);
  // Loads the names, without waiting for a newer version.
  absl::StatusOr<std::vector<Array>> Load(
      const google::protobuf::RepeatedPtrField<v1::Wanted>& names);
  // Fails with OUT_OF_RANGE if more than `most` names have the prefix.
  absl::StatusOr<std::vector<Result>> LoadAll(std::string_view prefix, int most);
  absl::Status CheckFinite(bool enabled);
  bool checks_finite() const { return checks_finite_; }
  absl::Status Cancel();
  absl::StatusOr<std::vector<Result>> Call(std::string_view op, std::span<const Operand> operands,
                                           const Attributes& attributes);
  absl::StatusOr<std::vector<Result>> CallProgram(std::string_view name,
                                                  std::span<const Operand> operands,
                                                  std::span<const std::string> marks);

  // Makes an RPC that is answered at once and is safe to repeat. Retries if the connection breaks.
  template <typename Request, typename Response>
  absl::StatusOr<Response> Query(UnaryMethod<Request, Response> method,
                                 const Request& request = {}) {
    return link_->Persist([&] { return link_->Ask(method, request); });
  }

  Link& link() const { return *link_; }
  Pipeline& pipeline() { return pipeline_; }
  Transfers& transfers() { return transfers_; }

 private:
  class Arguments;

  Array Adopt(std::uint64_t handle, std::optional<TensorType> type, std::uint64_t version = 0);
  std::vector<Result> Adopt(std::uint64_t first_handle, const Answer& answer);
  // `fill` builds a command that loads names into at most `count` handles, and returns the
  // command's field for those handles.
  absl::StatusOr<std::vector<Result>> LoadToNewHandles(
      int count,
      absl::FunctionRef<google::protobuf::RepeatedField<std::uint64_t>*(v1::Command&)> fill);
  absl::StatusOr<Array> PutInline(const TensorType& type, std::string bytes,
                                  std::string_view device);
  absl::StatusOr<Array> Upload(const TensorType& type, const Transfers::Source& source,
                               std::string_view device);

  const std::unique_ptr<Link> link_;
  const std::string session_;
  Pipeline pipeline_;
  Inferrer inferrer_{pipeline_};
  Transfers transfers_;
  std::atomic<std::uint64_t> next_handle_ = 1;
  std::atomic<bool> checks_finite_ = false;

  Mutex programs_mutex_;
  // How many results each program had at its last call.
  absl::flat_hash_map<std::string, std::size_t> result_counts_ ABSL_GUARDED_BY(programs_mutex_);
};

// What the copies of an Array share. The destructor releases the handle.
struct Array::State {
  // The server's memory for an array and its views, as far as the client can tell.
  struct Memory {
    Memory(std::int64_t bytes, std::uint64_t maker) : bytes(bytes), maker(maker) {}

    const std::int64_t bytes;
    // The result handle of the op that last wrote this memory. While that op is held back,
    // releasing the array frees nothing on the server.
    std::atomic<std::uint64_t> maker;
  };

  State(std::shared_ptr<Connection> connection, std::uint64_t handle,
        std::optional<TensorType> type, std::uint64_t version)
      : connection(std::move(connection)),
        handle(handle),
        type(std::move(type)),
        version(version),
        memory(std::make_shared<Memory>(weight(), handle)) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    if (!Connection::CheckNotForked().ok()) return;
    connection->pipeline().Release(handle, memory.use_count() == 1 ? memory->bytes : 0,
                                   memory->maker);
  }

  std::int64_t weight() const { return type ? type->byte_size() : Pipeline::kUrgent; }

  // Records that this array is the result of an op that used `source` as `access` says.
  void DeriveFrom(const State& source, Access access) {
    if (access == Access::kViews || (access == Access::kViewsIfDense && !source.is_strided)) {
      memory = source.memory;
      is_strided = access == Access::kViews;
    } else if (access == Access::kAssigns) {
      memory->maker = source.memory->maker.exchange(handle);
    }
  }

  const std::shared_ptr<Connection> connection;
  const std::uint64_t handle;
  const std::optional<TensorType> type;  // Missing where it depends on the data.
  const std::uint64_t version;
  // These two change only before the caller has the array.
  std::shared_ptr<Memory> memory;
  bool is_strided = false;
};

}  // namespace tensoryard::client
