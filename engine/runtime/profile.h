#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>

#include "engine/backend/account.h"
#include "engine/core/mutex.h"

namespace tensoryard {

// One run of an op. `op` points into the registry, and so stays valid.
struct OpTiming {
  std::string_view op;
  Placement placement = Placement::kHost;
  std::chrono::steady_clock::time_point start;
  // The time that the device took. It is zero for an op that failed.
  std::chrono::nanoseconds duration{};
  bool failed = false;
};

// Where a session's time went. Thread-safe.
class Profile {
 public:
  // With their operands' types cut to kMaxOperandText, a trace of this many fits in one message.
  static constexpr std::size_t kMaxEvents = 10000;
  static constexpr std::size_t kMaxOperandText = 96;

  struct Total {
    std::int64_t count = 0;
    std::chrono::nanoseconds time{};
  };
  struct Report {
    std::map<std::string_view, Total> totals;
    // The last kMaxEvents ops, in the Trace Event format that Perfetto opens.
    std::string trace_json;
  };

  void Add(const OpTiming& timing, std::string operands);
  Report Summarize() const;

 private:
  const std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  mutable Mutex mutex_;
  std::map<std::string_view, Total> totals_ ABSL_GUARDED_BY(mutex_);
  std::deque<std::pair<OpTiming, std::string>> events_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard
