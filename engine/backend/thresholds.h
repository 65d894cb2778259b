#pragma once

// Many paths are taken only by large arrays: fusion, several threads, a second block. Tests lower
// the sizes at which they begin, so that small arrays reach them too.

#include <atomic>
#include <cstdint>

namespace tensoryard {

// Starts out true if TENSORYARD_LOW_THRESHOLDS is set. It may change only while no op is running. A
// module that is loaded at run time has a copy of its own.
extern std::atomic<bool> thresholds_are_low;

// Returns the size at which a code path begins, or the length of a block: `lowered` in tests that
// lower the thresholds, and otherwise `usual`.
inline std::int64_t Threshold(std::int64_t usual, std::int64_t lowered) {
  return thresholds_are_low.load(std::memory_order_relaxed) ? lowered : usual;
}

}  // namespace tensoryard
