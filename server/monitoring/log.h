#pragma once

// The daemon's log, on standard error. Pass users' text through Quoted.

#include <string>
#include <string_view>

#include "server/monitoring/audit.h"

namespace tensoryard::server {

// `level` is one of spdlog's names. gRPC's own messages join the log.
void SetUpLog(const std::string& level, bool as_json);

void LogDebug(std::string_view message);
void LogInfo(std::string_view message);
void LogWarning(std::string_view message);
void LogError(std::string_view message);
// A line of the audit, at the level of information. Its values may be any text.
void LogAudit(std::string_view event, const Audit::Fields& fields);

}  // namespace tensoryard::server
