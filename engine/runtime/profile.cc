#include "engine/runtime/profile.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_format.h"

namespace tensoryard {

void Profile::Add(const OpTiming& timing, std::string operands) {
  if (operands.size() > kMaxOperandText) operands = operands.substr(0, kMaxOperandText - 3) + "...";
  const MutexLock lock(mutex_);
  Total& total = totals_[timing.op];
  ++total.count;
  total.time += timing.duration;
  if (events_.size() == kMaxEvents) events_.pop_front();
  events_.emplace_back(timing, std::move(operands));
}

Profile::Report Profile::Summarize() const {
  const MutexLock lock(mutex_);
  // Op names and types are ours, and need no escaping.
  std::string json = R"({"traceEvents":[)"
                     R"({"ph":"M","pid":1,"name":"process_name","args":{"name":"tensoryard"}},)"
                     R"({"ph":"M","pid":1,"tid":1,"name":"thread_name","args":{"name":"CPU"}},)"
                     R"({"ph":"M","pid":1,"tid":2,"name":"thread_name","args":{"name":"GPU"}})";
  std::array<std::chrono::nanoseconds, 2> busy_until{};
  for (const auto& [timing, operands] : events_) {
    // The GPU starts an op when it has finished the one before, which may be after it was queued.
    const int track = static_cast<int>(timing.placement);
    const auto start =
        std::max<std::chrono::nanoseconds>(timing.start - started_, busy_until[track]);
    busy_until[track] = start + timing.duration;
    absl::StrAppendFormat(
        &json,
        R"(,{"ph":"X","pid":1,"tid":%d,"name":"%s","ts":%.3f,"dur":%.3f,"args":{"operands":"%s"}})",
        track + 1, timing.op, static_cast<double>(start.count()) / 1e3,
        static_cast<double>(timing.duration.count()) / 1e3, operands);
  }
  return {.totals = totals_, .trace_json = json + "]}\n"};
}

}  // namespace tensoryard
