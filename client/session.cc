#include "client/connection.h"

namespace tensoryard::client {
namespace {

absl::StatusOr<StoredTensor> StoredFromWire(const v1::StoredTensor& stored) {
  TY_ASSIGN_OR_RETURN(TensorType type, wire::FromWire(stored.type()));
  return StoredTensor{.name = stored.name(),
                      .type = std::move(type),
                      .device = stored.device(),
                      .version = stored.version(),
                      .stored_at = std::chrono::system_clock::time_point(
                          std::chrono::milliseconds(stored.stored_at_unix_ms()))};
}

template <typename Method, typename... Request>
auto Query(Connection& connection, Method method, const Request&... request)
    -> decltype(Ask(connection.stub(), method, request...)) {
  TY_RETURN_IF_ERROR(Connection::CheckNotForked());
  return Ask(connection.stub(), method, request...);
}

}  // namespace

absl::StatusOr<Session> Session::Connect(const std::string& address,
                                         const ConnectOptions& options) {
  TY_ASSIGN_OR_RETURN(std::shared_ptr<Connection> connection, Connection::Open(address, options));
  return Session(std::move(connection));
}

absl::StatusOr<Array> Session::Put(const TensorType& type, std::span<const std::byte> bytes,
                                   std::string_view device) const {
  return connection_->Put(type, bytes, device);
}

absl::Status Session::Sync() const {
  TY_RETURN_IF_ERROR(Connection::CheckNotForked());
  return connection_->pipeline()
      .Request([](v1::Command& command) { command.mutable_sync(); })
      .status();
}

absl::StatusOr<StoredTensor> Session::Store(std::string_view name, const Array& array) const {
  TY_ASSIGN_OR_RETURN(const std::uint64_t handle, connection_->HandleOf(array));
  TY_ASSIGN_OR_RETURN(const v1::Reply reply,
                      connection_->pipeline().Request([&](v1::Command& command) {
                        command.mutable_store()->set_name(name);
                        command.mutable_store()->set_handle(handle);
                      }));
  return StoredFromWire(reply.stored());
}

absl::StatusOr<Array> Session::Load(std::string_view name) const { return connection_->Load(name); }

absl::StatusOr<std::vector<StoredTensor>> Session::List(std::string_view prefix) const {
  std::vector<StoredTensor> listed;
  v1::ListTensorsRequest request;
  request.set_prefix(prefix);
  while (true) {
    TY_ASSIGN_OR_RETURN(const auto page, Query(*connection_, &Stub::ListTensors, request));
    for (const v1::StoredTensor& stored : page.tensors()) {
      TY_ASSIGN_OR_RETURN(listed.emplace_back(), StoredFromWire(stored));
    }
    if (!page.more() || page.tensors().empty()) return listed;
    request.set_after(listed.back().name);
  }
}

absl::Status Session::Delete(std::string_view name) const {
  v1::DeleteTensorRequest request;
  request.set_name(name);
  return Query(*connection_, &Stub::DeleteTensor, request).status();
}

absl::StatusOr<std::vector<OpInfo>> Session::ListOps() const {
  TY_ASSIGN_OR_RETURN(const auto response, Query(*connection_, &Stub::ListOps));
  std::vector<OpInfo> ops;
  for (const v1::OpInfo& op : response.ops()) ops.push_back(wire::FromWire(op));
  return ops;
}

absl::StatusOr<ServerInfo> Session::GetServerInfo() const {
  TY_ASSIGN_OR_RETURN(const auto response, Query(*connection_, &Stub::GetServerInfo));
  ServerInfo info = {.version = response.version()};
  for (const auto& device : response.devices()) {
    info.devices.push_back({device.name(), device.description(), device.memory_limit_bytes()});
  }
  return info;
}

absl::StatusOr<Stats> Session::GetStats() const {
  TY_ASSIGN_OR_RETURN(const auto response, Query(*connection_, &Stub::GetStats));
  Stats stats = {.sessions = response.sessions(),
                 .handles = response.handles(),
                 .queued_commands = response.queued_commands(),
                 .stored_tensors = response.stored_tensors(),
                 .ops_run = response.ops_run(),
                 .bytes_received = response.bytes_received(),
                 .bytes_sent = response.bytes_sent(),
                 .bytes_shared = response.bytes_shared(),
                 .uptime_seconds = response.uptime_seconds()};
  for (const auto& memory : response.memory()) {
    stats.memory.push_back({memory.device(), memory.used_bytes(), memory.peak_bytes(),
                            memory.cached_bytes(), memory.limit_bytes()});
  }
  return stats;
}

}  // namespace tensoryard::client
