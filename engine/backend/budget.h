#pragma once

#include <atomic>
#include <cstdint>

namespace tensoryard {

// Counts the bytes in use against a limit. Thread-safe.
class Budget {
 public:
  explicit Budget(std::int64_t limit) : limit_(limit) {}

  [[nodiscard]] bool TryCharge(std::int64_t bytes) {
    std::int64_t before = used();
    do {
      if (bytes > limit() - set_aside() - before) return false;
    } while (!used_.compare_exchange_weak(before, before + bytes, std::memory_order_relaxed));
    return true;
  }

  // Updates the peak. Call this once the charged memory has really been allocated.
  void NotePeak() {
    const std::int64_t now = used();
    std::int64_t highest = peak();
    while (highest < now && !peak_.compare_exchange_weak(highest, now, std::memory_order_relaxed)) {
    }
  }

  void Refund(std::int64_t bytes) { used_.fetch_sub(bytes, std::memory_order_relaxed); }

  // Reserves this much of the limit for memory that is never charged to the budget.
  void SetAside(std::int64_t bytes) { set_aside_.store(bytes, std::memory_order_relaxed); }

  // Memory in use stays charged even if it exceeds the new limit. New charges then fail until
  // enough has been refunded.
  void set_limit(std::int64_t bytes) { limit_.store(bytes, std::memory_order_relaxed); }

  std::int64_t room() const { return limit() - set_aside() - used(); }
  std::int64_t limit() const { return limit_.load(std::memory_order_relaxed); }
  std::int64_t used() const { return used_.load(std::memory_order_relaxed); }
  std::int64_t peak() const { return peak_.load(std::memory_order_relaxed); }

 private:
  std::int64_t set_aside() const { return set_aside_.load(std::memory_order_relaxed); }

  std::atomic<std::int64_t> limit_;
  std::atomic<std::int64_t> used_ = 0;
  std::atomic<std::int64_t> peak_ = 0;
  std::atomic<std::int64_t> set_aside_ = 0;
};

}  // namespace tensoryard
