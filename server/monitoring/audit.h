#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/core/mutex.h"

namespace tensoryard::server {

// The record of who did what. Each kind of event has an allowance of lines for each tenant, so no
// client can flood the log, or crowd another's lines out of it. Thread-safe.
class Audit {
 public:
  using Fields = std::vector<std::pair<std::string_view, std::string>>;
  using Sink = std::function<void(std::string_view event, const Fields&)>;

  // A null sink discards the lines.
  explicit Audit(Sink sink) : sink_(std::move(sink)) {}

  // `event` is a literal. An empty tenant or peer is left out.
  void Record(std::string_view event, const std::string& tenant, const std::string& peer,
              Fields details = {});
  // Writes how many lines were dropped, for each allowance whose first was at least this long ago.
  void ReportDropped(std::chrono::seconds wait);
  std::int64_t dropped() const;

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr double kBurstLines = 1000;
  static constexpr double kLinesPerSecond = 10;

  struct Allowance {
    double lines = kBurstLines;
    Clock::time_point refilled = Clock::now();
    std::int64_t unreported = 0;
    Clock::time_point first_unreported;
  };

  bool TakeLine(std::string_view event, const std::string& tenant);

  const Sink sink_;
  mutable Mutex mutex_;
  // By event and tenant.
  std::map<std::pair<std::string_view, std::string>, Allowance> allowances_ ABSL_GUARDED_BY(mutex_);
  std::int64_t dropped_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tensoryard::server
