#include "server/monitoring/log.h"

#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace tensoryard::server {
namespace {

class GrpcLog final : public absl::LogSink {
  void Send(const absl::LogEntry& entry) override {
    const bool is_error = entry.log_severity() >= absl::LogSeverity::kError;
    spdlog::log(is_error ? spdlog::level::warn : spdlog::level::debug, "grpc: {}",
                entry.text_message());
  }
};

// Null unless the log is JSON. Its messages are an object's members, and go out as they are.
std::shared_ptr<spdlog::logger> members_logger;

std::string AsJson(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

// Quoted and escaped, unless it is one plain word.
std::string AsWord(std::string_view text) {
  const bool is_plain = !text.empty() && std::ranges::all_of(text, [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("-_.@:/[]", c);
  });
  return is_plain ? std::string(text) : '"' + absl::Utf8SafeCHexEscape(text) + '"';
}

// The message as a JSON string.
class JsonMessage final : public spdlog::custom_flag_formatter {
  void format(const spdlog::details::log_msg& entry, const std::tm& /*time*/,
              spdlog::memory_buf_t& out) override {
    out.append(AsJson(std::string_view(entry.payload.data(), entry.payload.size())));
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
  if (as_json) {
    members_logger = spdlog::stderr_color_mt("audit");
    members_logger->set_pattern(R"({"time":"%Y-%m-%dT%H:%M:%S.%e%z","level":"%l",%v})");
  }
  spdlog::set_level(spdlog::level::from_str(level));
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  absl::AddLogSink(new GrpcLog);
}

void LogDebug(std::string_view message) { spdlog::debug(message); }
void LogInfo(std::string_view message) { spdlog::info(message); }
void LogWarning(std::string_view message) { spdlog::warn(message); }
void LogError(std::string_view message) { spdlog::error(message); }

void LogAudit(std::string_view event, const Audit::Fields& fields) {
  std::string line;
  if (members_logger == nullptr) {
    for (const auto& [key, value] : fields) absl::StrAppend(&line, " ", key, "=", AsWord(value));
    return spdlog::info("audit {}{}", event, line);
  }
  for (const auto& [key, value] : fields)
    absl::StrAppend(&line, ",", AsJson(key), ":", AsJson(value));
  members_logger->info(R"("message":"audit","event":"{}"{})", event, line);
}

}  // namespace tensoryard::server
