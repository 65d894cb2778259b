#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "engine/backend/budget.h"

namespace tensoryard {

// Where a tensor's ops run. An op with any operand on the accelerator runs there.
enum class Placement : std::uint8_t { kHost = 0, kAccelerator = 1 };

enum class Direction : std::uint8_t {
  kHostToHost = 0,
  kHostToDevice = 1,
  kDeviceToHost = 2,
  kDeviceToDevice = 3
};
inline constexpr std::array<std::string_view, 4> kDirectionNames = {
    "host_to_host", "host_to_device", "device_to_host", "device_to_device"};

// Counts the memory that one tenant uses and the copies that it makes. Each stream charges its work
// to an account. Thread-safe; must outlive the devices.
class Account {
 public:
  static constexpr std::int64_t kNoQuota = std::numeric_limits<std::int64_t>::max();

  // The totals of all copies in one direction.
  struct Copies {
    std::atomic<std::int64_t> bytes = 0;
    std::atomic<std::int64_t> nanoseconds = 0;
  };

  // The quota applies to each device separately.
  explicit Account(std::string name, std::int64_t quota = kNoQuota)
      : name_(std::move(name)), memory_{Budget(quota), Budget(quota)} {}

  const std::string& name() const { return name_; }
  Budget& memory(Placement placement) { return memory_[static_cast<int>(placement)]; }
  Copies& copies(Direction direction) { return copies_[static_cast<int>(direction)]; }

 private:
  const std::string name_;
  std::array<Budget, 2> memory_;
  std::array<Copies, kDirectionNames.size()> copies_;
};

}  // namespace tensoryard
