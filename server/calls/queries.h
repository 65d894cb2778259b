#pragma once

// The RPCs that are answered at once.

#include "server/state.h"
#include "tensoryard/v1/service.pb.h"

namespace tensoryard::server {

absl::Status OpenSession(const Caller& caller, const v1::OpenSessionRequest& request,
                         v1::OpenSessionResponse& response);
absl::Status CancelWork(State& state, const v1::CancelWorkRequest& request);
// With the longest names and shapes, a page still fits in one message.
inline constexpr std::size_t kNamesPerPage = 2000;
// Takes as many of the names as fit. If they go on, there must be one more than a page takes.
void FillPage(const Engine& engine, std::span<const NameInfo> names, v1::ListTensorsResponse& page);
void ListTensors(State& state, const v1::ListTensorsRequest& request,
                 v1::ListTensorsResponse& response);
void ListOps(v1::ListOpsResponse& response);
void GetServerInfo(const Caller& caller, v1::GetServerInfoResponse& response);
void GetStats(const State& state, v1::GetStatsResponse& response);
void AddDetails(const State& state, v1::GetStatsResponse& response);

}  // namespace tensoryard::server
