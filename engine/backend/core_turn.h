#pragma once

#include <atomic>

namespace tensoryard {

// What a large step's kernels and the scheduler tell each other about the cores. The step's thread
// holds one core. Threads that run small steps have no turn, and nothing limits them.
class CoreTurn {
 public:
  CoreTurn() = default;
  CoreTurn(const CoreTurn&) = delete;
  CoreTurn& operator=(const CoreTurn&) = delete;
  virtual ~CoreTurn() = default;

  // The calling thread's, or null.
  static CoreTurn*& Current() {
    thread_local CoreTurn* current = nullptr;
    return current;
  }

  // For a kernel between two blocks: if the core is wanted for other work, waits to get it back.
  static void GiveWayIfAsked() {
    CoreTurn* turn = Current();
    if (turn != nullptr && turn->must_give_way && turn->helpers == 0) turn->TakeCore();
  }

  // These two enclose a wait for another step. Only the second may be called alone.
  virtual void LeaveCore() = 0;
  virtual void TakeCore() = 0;

  // The scheduler sets these. A kernel may have the second number of helpers if they can leave
  // between blocks.
  std::atomic<bool> must_give_way = false;
  std::atomic<int> most_bound_helpers = 0;
  std::atomic<int> most_helpers = 0;

  // The kernel sets these. Bound helpers stay until a library call ends.
  std::atomic<int> helpers = 0;
  std::atomic<bool> helpers_are_bound = false;
};

}  // namespace tensoryard
