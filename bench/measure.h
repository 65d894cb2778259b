#pragma once

// Timing for the C++ benchmarks. They print one JSON object a line, which bench/main.py collects.

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"

namespace tensoryard::bench {

inline void Must(const absl::Status& status) {
  if (status.ok()) return;
  absl::FPrintF(stderr, "benchmark failed: %s\n", status.ToString());
  std::exit(1);
}

template <typename T>
T Must(absl::StatusOr<T> outcome) {
  Must(outcome.status());
  return *std::move(outcome);
}

// The median seconds of each contender. They take turns, after a round to warm up.
inline std::vector<double> Interleaved(int rounds,
                                       const std::vector<std::function<void()>>& contenders) {
  std::vector<std::vector<double>> times(contenders.size());
  for (int round = -1; round < rounds; ++round) {
    for (std::size_t i = 0; i < contenders.size(); ++i) {
      const auto start = std::chrono::steady_clock::now();
      contenders[i]();
      const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
      if (round >= 0) times[i].push_back(taken.count());
    }
  }
  std::vector<double> medians;
  for (std::vector<double>& samples : times) {
    std::ranges::sort(samples);
    medians.push_back(samples[samples.size() / 2]);
  }
  return medians;
}

// `target` is the least that peer_seconds / seconds should be; zero for none.
inline void Report(std::string_view work, double seconds, std::string_view peer,
                   double peer_seconds, double target) {
  absl::PrintF(
      R"({"work": "%s", "seconds": %.6g, "peer": "%s", "peer_seconds": %.6g, "ratio": %.3f, "target": %g})"
      "\n",
      work, seconds, peer, peer_seconds, peer_seconds / seconds, target);
}

}  // namespace tensoryard::bench
