#pragma once

#include <atomic>

namespace tensoryard {

// The state through which the scheduler and a large step's kernels share the cores. The step's
// thread holds one core, and its *helpers* are further threads that work on its kernel. A thread
// that runs small steps has no CoreTurn, and nothing limits it.
class CoreTurn {
 public:
  CoreTurn() = default;
  CoreTurn(const CoreTurn&) = delete;
  CoreTurn& operator=(const CoreTurn&) = delete;
  virtual ~CoreTurn() = default;

  // The calling thread's turn, or null if it has none.
  static CoreTurn*& Current() {
    thread_local CoreTurn* current = nullptr;
    return current;
  }

  // Kernels call this between blocks. If other work needs the core, it waits to get the core back.
  static void GiveWayIfAsked() {
    CoreTurn* turn = Current();
    if (turn != nullptr && turn->must_give_way && turn->helpers == 0) turn->TakeCore();
  }

  // Call these two around a wait for another step. TakeCore may also be called by itself.
  virtual void LeaveCore() = 0;
  virtual void TakeCore() = 0;

  // The scheduler sets these. A kernel may use `most_helpers` helpers if they can leave between
  // blocks, and otherwise `most_bound_helpers`.
  std::atomic<bool> must_give_way = false;
  std::atomic<int> most_bound_helpers = 0;
  std::atomic<int> most_helpers = 0;

  // The kernel sets these. While it is bound, neither it nor its helpers can leave until a library
  // call ends.
  std::atomic<int> helpers = 0;
  std::atomic<bool> is_bound = false;
};

}  // namespace tensoryard
