#include "server/log.h"

#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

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

// The message as a JSON string.
class JsonMessage final : public spdlog::custom_flag_formatter {
  void format(const spdlog::details::log_msg& entry, const std::tm& /*time*/,
              spdlog::memory_buf_t& out) override {
    out.append(nlohmann::json(std::string_view(entry.payload.data(), entry.payload.size()))
                   .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  }
  std::unique_ptr<custom_flag_formatter> clone() const override {
    return std::make_unique<JsonMessage>();
  }
};

}  // namespace

void SetUpLog(const std::string& level, bool as_json) {
  spdlog::set_default_logger(spdlog::stderr_color_mt("tensoryard"));
  auto formatter = std::make_unique<spdlog::pattern_formatter>();
  formatter->add_flag<JsonMessage>('j').set_pattern(
      as_json ? R"({"time":"%Y-%m-%dT%H:%M:%S.%e%z","level":"%l","message":%j})"
              : "%Y-%m-%dT%H:%M:%S.%e%z %^%l%$ %v");
  spdlog::set_formatter(std::move(formatter));
  spdlog::set_level(spdlog::level::from_str(level));
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  absl::AddLogSink(new GrpcLog);
}

void LogDebug(std::string_view message) { spdlog::debug(message); }
void LogInfo(std::string_view message) { spdlog::info(message); }
void LogWarning(std::string_view message) { spdlog::warn(message); }
void LogError(std::string_view message) { spdlog::error(message); }

}  // namespace tensoryard::server
