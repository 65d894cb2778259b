#include "server/calls/queries.h"

#include <algorithm>

#include "engine/core/status.h"
#include "server/messages/name_messages.h"
#include "wire/conversions.h"
#include "wire/transport.h"

namespace tensoryard::server {
namespace {

constexpr std::uint32_t kDefaultLeaseSeconds = 30;
constexpr std::uint32_t kMaxLeaseSeconds = 3600;
constexpr std::int64_t kAttrsBytesPerPage = kMiB;

}  // namespace

absl::Status OpenSession(const Caller& caller, const v1::OpenSessionRequest& request,
                         v1::OpenSessionResponse& response) {
  if (request.min_version() > wire::kProtocolVersion) {
    return FailedPrecondition(
        "the client needs protocol version %d or later, and this server has %d",
        request.min_version(), wire::kProtocolVersion);
  }
  const std::uint32_t lease = request.lease_seconds() == 0
                                  ? kDefaultLeaseSeconds
                                  : std::min(request.lease_seconds(), kMaxLeaseSeconds);
  TY_ASSIGN_OR_RETURN(
      *response.mutable_session(),
      caller.state.sessions.Open(std::chrono::seconds(lease), caller.peer, caller.grant));
  response.set_version(std::clamp(std::max(request.min_version(), request.max_version()),
                                  wire::kOldestProtocolVersion, wire::kProtocolVersion));
  response.set_lease_seconds(lease);
  for (const Device* device : caller.state.engine.devices()) response.add_devices(device->name());
  return absl::OkStatus();
}

absl::Status CancelWork(State& state, const v1::CancelWorkRequest& request) {
  TY_ASSIGN_OR_RETURN(const auto session, state.sessions.Hold(request.session()));
  session->Cancel(request.through());
  return absl::OkStatus();
}

void FillPage(const Engine& engine, std::span<const NameInfo> names,
              v1::ListTensorsResponse& page) {
  std::int64_t attrs_bytes = 0;
  for (const NameInfo& named : names) {
    attrs_bytes += named.attrs_bytes();
    page.set_more(std::cmp_equal(page.tensors_size(), kNamesPerPage) ||
                  attrs_bytes > kAttrsBytesPerPage);
    if (page.more()) return;
    v1::StoredTensor& out = *page.add_tensors();
    ToWire(engine, named, out);
    if (named.attrs != nullptr) out.set_attrs(*named.attrs);
  }
}

void ListTensors(State& state, const v1::ListTensorsRequest& request,
                 v1::ListTensorsResponse& response) {
  FillPage(state.engine,
           state.tenant.visible.List(request.prefix(), request.after(), kNamesPerPage + 1),
           response);
}

void ListOps(v1::ListOpsResponse& response) {
  for (const Op& op : AllOps()) wire::ToWire(op.info, *response.add_ops());
}

void GetServerInfo(const Caller& caller, v1::GetServerInfoResponse& response) {
  const State& state = caller.state;
  response.set_version(TENSORYARD_VERSION);
  response.set_tenant(state.name());
  response.set_read_only(caller.grant->is_read_only);
  for (std::string& share : state.engine.shares().All()) response.add_shares(std::move(share));
  response.set_durable(state.tenant.names.is_durable());
  response.set_min_protocol_version(wire::kOldestProtocolVersion);
  response.set_max_protocol_version(wire::kProtocolVersion);
  for (const Device* device : state.engine.devices()) {
    v1::GetServerInfoResponse::Device& out = *response.add_devices();
    out.set_name(device->name());
    out.set_description(device->Description());
    out.set_memory_limit_bytes(device->budget().limit());
  }
}

void GetStats(const State& state, v1::GetStatsResponse& response) {
  for (const Device* device : state.engine.devices()) {
    v1::GetStatsResponse::Memory& out = *response.add_memory();
    out.set_device(device->name());
    const Budget& own = state.tenant.account.memory(device->placement());
    out.set_used_bytes(own.used());
    out.set_peak_bytes(own.peak());
    if (state.shared.tenants().size() == 1) out.set_cached_bytes(device->CachedBytes());
    out.set_limit_bytes(std::min(own.limit(), device->budget().limit()));
  }
  for (std::size_t i = 0; i < kDirectionNames.size(); ++i) {
    const Account::Copies& copies = state.tenant.account.copies(static_cast<Direction>(i));
    v1::GetStatsResponse::Copies& out = *response.add_copies();
    out.set_direction(kDirectionNames[i]);
    out.set_bytes(copies.bytes);
    out.set_seconds(static_cast<double>(copies.nanoseconds) / 1e9);
  }
  std::size_t handles = 0;
  std::size_t queued = 0;
  const auto sessions = state.sessions.All();
  for (const auto& session : sessions) {
    handles += session->handles().size();
    queued += session->work().queue().size();
  }
  response.set_sessions(std::ssize(sessions));
  response.set_handles(static_cast<std::int64_t>(handles));
  response.set_queued_commands(static_cast<std::int64_t>(queued));
  response.set_stored_tensors(static_cast<std::int64_t>(state.tenant.names.size()));
  response.set_stored_bytes(state.tenant.names.bytes());
  const DiskQuota& disk = state.tenant.names.disk_quota();
  response.set_disk_used_bytes(disk.used());
  if (disk.limit() != Account::kNoQuota) response.set_disk_quota_bytes(disk.limit());
  response.set_ops_run(state.tenant.ops_run());
  response.set_bytes_received(state.bytes_received);
  response.set_bytes_sent(state.bytes_sent);
  response.set_bytes_shared(state.bytes_shared);
  response.set_bytes_pulled(state.bytes_pulled);
  response.set_uptime_seconds(
      std::chrono::duration<double>(Clock::now() - state.shared.started).count());
}

void AddDetails(const State& state, v1::GetStatsResponse& response) {
  constexpr std::size_t kMostListed = 100;
  for (std::size_t i = 0; i < AllOps().size(); ++i) {
    if (const std::int64_t runs = state.tenant.runs_by_op[i]; runs > 0)
      (*response.mutable_ops())[AllOps()[i].info.name] = runs;
  }
  std::vector<v1::GetStatsResponse::Session> listed;
  for (const auto& session : state.sessions.All()) {
    v1::GetStatsResponse::Session& out = listed.emplace_back();
    out.set_number(session->origin().number);
    out.set_peer(session->origin().peer);
    out.set_age_seconds(
        std::chrono::duration<double>(Clock::now() - session->origin().opened).count());
    out.set_commands(static_cast<std::int64_t>(session->sequence().received()));
    out.set_queued_commands(static_cast<std::int64_t>(session->work().queue().size()));
    out.set_handles(static_cast<std::int64_t>(session->handles().size()));
  }
  std::ranges::sort(listed, {}, [](const auto& each) {
    return std::pair(-each.queued_commands(), each.number());
  });
  listed.resize(std::min(listed.size(), kMostListed));
  response.mutable_busiest()->Assign(listed.begin(), listed.end());
}

}  // namespace tensoryard::server
