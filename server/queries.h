#pragma once

// The RPCs that are answered at once.

#include "server/state.h"
#include "tensoryard/v1/service.pb.h"

namespace tensoryard::server {

absl::Status OpenSession(State& state, std::string_view peer, const v1::OpenSessionRequest& request,
                         v1::OpenSessionResponse& response);
absl::Status CancelWork(State& state, const v1::CancelWorkRequest& request);
void ListTensors(State& state, const v1::ListTensorsRequest& request,
                 v1::ListTensorsResponse& response);
void ListOps(v1::ListOpsResponse& response);
void GetServerInfo(const State& state, v1::GetServerInfoResponse& response);
void GetStats(const State& state, v1::GetStatsResponse& response);
void AddDetails(const State& state, v1::GetStatsResponse& response);

}  // namespace tensoryard::server
