#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "absl/status/status.h"

namespace tensoryard::cli {

// A progress bar for a transfer that turns out to be long, if standard error is a terminal. It is
// erased at the end.
class Progress {
 public:
  Progress(std::string verb, std::int64_t total_bytes)
      : verb_(std::move(verb)), total_(total_bytes) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // Records how many bytes have been moved in all. Fails after an interruption.
  absl::Status Reach(std::int64_t bytes);

 private:
  using Clock = std::chrono::steady_clock;

  const std::string verb_;
  const std::int64_t total_;
  const Clock::time_point start_ = Clock::now();
  Clock::time_point next_drawing_ = start_ + std::chrono::milliseconds(300);
  bool drawn_ = false;
};

}  // namespace tensoryard::cli
