#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <optional>

#include "absl/container/fixed_array.h"

namespace tensoryard::cpu {

// Deals the numbers from 0 to `count - 1` to threads, each once. The numbers are cut into a run for
// each core. A thread starts on a run of its own, and then helps with the others. So from one
// kernel to the next, a core gets the part of an array that it already has in its cache.
class TaskDealer {
  struct alignas(64) Run {
    std::atomic<std::int64_t> next;
    std::int64_t end;
  };
  using Runs = absl::FixedArray<Run, 16>;

 public:
  TaskDealer(std::int64_t count, int cores) : runs_(std::clamp<std::int64_t>(count, 1, cores)) {
    const std::int64_t runs = std::ssize(runs_);
    for (std::int64_t i = 0, first = 0; i < runs; ++i) {
      runs_[i].next.store(first, std::memory_order_relaxed);
      first += (count / runs) + (i < count % runs ? 1 : 0);
      runs_[i].end = first;
    }
  }

  // How many numbers are yet to be dealt.
  std::int64_t left() const {
    std::int64_t left = 0;
    for (const Run& run : runs_) left += std::max<std::int64_t>(run.end - run.next, 0);
    return left;
  }

  // What one of `members` threads is dealt. A lone thread gets the numbers in ascending order.
  class Hand {
   public:
    Hand(TaskDealer& dealer, int member, int members)
        : runs_(dealer.runs_), own_(member * runs_.size() / members) {}

    std::optional<std::int64_t> Take() {
      for (; exhausted_ < runs_.size(); ++exhausted_) {
        Run& run = runs_[(own_ + exhausted_) % runs_.size()];
        if (run.next >= run.end) continue;
        if (const std::int64_t number = run.next++; number < run.end) return number;
      }
      return std::nullopt;
    }

   private:
    Runs& runs_;
    const std::size_t own_;
    std::size_t exhausted_ = 0;
  };

 private:
  Runs runs_;
};

}  // namespace tensoryard::cpu
