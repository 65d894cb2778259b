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
      if (bytes > limit_ - before) return false;
    } while (!used_.compare_exchange_weak(before, before + bytes, std::memory_order_relaxed));
    std::int64_t highest = peak();
    while (highest < before + bytes &&
           !peak_.compare_exchange_weak(highest, before + bytes, std::memory_order_relaxed)) {
    }
    return true;
  }

  void Refund(std::int64_t bytes) { used_.fetch_sub(bytes, std::memory_order_relaxed); }

  std::int64_t limit() const { return limit_; }
  std::int64_t used() const { return used_.load(std::memory_order_relaxed); }
  std::int64_t peak() const { return peak_.load(std::memory_order_relaxed); }

 private:
  const std::int64_t limit_;
  std::atomic<std::int64_t> used_ = 0;
  std::atomic<std::int64_t> peak_ = 0;
};

}  // namespace tensoryard
