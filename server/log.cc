#include "server/log.h"

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"

namespace tensoryard::server {
namespace {

class GrpcLog final : public absl::LogSink {
  void Send(const absl::LogEntry& entry) override {
    const bool is_error = entry.log_severity() >= absl::LogSeverity::kError;
    spdlog::log(is_error ? spdlog::level::warn : spdlog::level::debug, "grpc: {}",
                entry.text_message());
  }
};

}  // namespace

void SetUpLog(const std::string& level) {
  spdlog::set_default_logger(spdlog::stderr_color_mt("tensoryard"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%e%z %^%l%$ %v");
  spdlog::set_level(spdlog::level::from_str(level));
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  absl::AddLogSink(new GrpcLog);
}

void LogInfo(std::string_view message) { spdlog::info(message); }
void LogWarning(std::string_view message) { spdlog::warn(message); }
void LogError(std::string_view message) { spdlog::error(message); }

}  // namespace tensoryard::server
