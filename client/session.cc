#include "client/renewer.h"

namespace tensoryard::client {

absl::Status CheckHealth(const std::string& address, const ConnectOptions& options) {
  TY_RETURN_IF_ERROR(Connection::CheckNotForked());
  TY_ASSIGN_OR_RETURN(const std::unique_ptr<Link> link, Link::Open(address, options));
  return link->CheckHealth();
}

absl::StatusOr<Session> Session::Connect(const std::string& address,
                                         const ConnectOptions& options) {
  TY_ASSIGN_OR_RETURN(std::shared_ptr<Connection> connection, Connection::Open(address, options));
  return Session(std::make_shared<Renewer>(std::move(connection), address, options));
}

absl::StatusOr<Array> Session::Put(const TensorType& type, std::span<const std::byte> bytes,
                                   std::string_view device) const {
  return renewer_->Run([&](Connection& each) { return each.Put(type, bytes, device); });
}

absl::StatusOr<Array> Session::PutPieces(const TensorType& type, Fill fill,
                                         std::string_view device) const {
  return renewer_->Run([&](Connection& each) { return each.PutPieces(type, fill, device); });
}

absl::StatusOr<std::vector<Result>> Session::Call(std::string_view op,
                                                  std::span<const Operand> operands,
                                                  const Attributes& attributes) const {
  return renewer_->Run([&](Connection& each) { return each.Call(op, operands, attributes); });
}

absl::Status Session::RepeatIfLost(absl::FunctionRef<absl::Status(const Session&)> calls) const {
  return renewer_->Run([&](Connection& each) {
    return calls(Session(std::make_shared<Renewer>(each.shared_from_this())));
  });
}

absl::Status Session::Sync() const {
  return renewer_->Run([](Connection& each) {
    return each.pipeline().Request([](v1::Command& command) { command.mutable_sync(); }).status();
  });
}

absl::Status Session::Cancel() const { return renewer_->Cancel(); }

absl::Status Session::CheckFinite(bool enabled) const {
  return renewer_->Run([&](Connection& each) { return each.CheckFinite(enabled); });
}

absl::Status Session::StartProfile() const {
  return renewer_->Run([](Connection& each) {
    return each.pipeline().Send(
        {}, [](v1::Command& command) { command.mutable_configure()->set_start_profile(true); });
  });
}

absl::StatusOr<Profile> Session::StopProfile() const {
  TY_RETURN_IF_ERROR(Connection::CheckNotForked());
  TY_ASSIGN_OR_RETURN(const v1::Reply reply,
                      renewer_->Current()->pipeline().Request(
                          [](v1::Command& command) { command.mutable_stop_profile(); }));
  Profile profile = {.trace_json = reply.profile().trace_json()};
  for (const auto& total : reply.profile().totals())
    profile.totals.push_back({total.op(), total.count(), total.seconds()});
  return profile;
}

absl::StatusOr<std::vector<OpInfo>> Session::ListOps() const {
  TY_ASSIGN_OR_RETURN(const auto response, renewer_->Query(&Stub::ListOps));
  std::vector<OpInfo> ops;
  for (const v1::OpInfo& op : response.ops()) ops.push_back(wire::FromWire(op));
  return ops;
}

absl::StatusOr<ServerInfo> Session::GetServerInfo() const {
  TY_ASSIGN_OR_RETURN(const auto response, renewer_->Query(&Stub::GetServerInfo));
  ServerInfo info = {.version = response.version(),
                     .tenant = response.tenant(),
                     .durable = response.durable(),
                     .read_only = response.read_only(),
                     .shares = {response.shares().begin(), response.shares().end()}};
  for (const auto& device : response.devices()) {
    info.devices.push_back({device.name(), device.description(), device.memory_limit_bytes()});
  }
  return info;
}

absl::StatusOr<Stats> Session::GetStats(bool in_detail) const {
  v1::GetStatsRequest request;
  request.set_in_detail(in_detail);
  TY_ASSIGN_OR_RETURN(const auto response, renewer_->Query(&Stub::GetStats, request));
  Stats stats = {.sessions = response.sessions(),
                 .handles = response.handles(),
                 .queued_commands = response.queued_commands(),
                 .stored_tensors = response.stored_tensors(),
                 .ops_run = response.ops_run(),
                 .bytes_received = response.bytes_received(),
                 .bytes_sent = response.bytes_sent(),
                 .bytes_shared = response.bytes_shared(),
                 .bytes_pulled = response.bytes_pulled(),
                 .uptime_seconds = response.uptime_seconds(),
                 .stored_bytes = response.stored_bytes(),
                 .disk_used_bytes = response.disk_used_bytes(),
                 .disk_quota_bytes = response.disk_quota_bytes()};
  for (const auto& copies : response.copies())
    stats.copies.push_back({copies.direction(), copies.bytes(), copies.seconds()});
  for (const auto& memory : response.memory()) {
    stats.memory.push_back({memory.device(), memory.used_bytes(), memory.peak_bytes(),
                            memory.cached_bytes(), memory.limit_bytes()});
  }
  stats.ops.insert(response.ops().begin(), response.ops().end());
  for (const auto& each : response.busiest()) {
    stats.busiest.push_back({each.number(), each.peer(), each.age_seconds(), each.commands(),
                             each.queued_commands(), each.handles()});
  }
  return stats;
}

}  // namespace tensoryard::client
