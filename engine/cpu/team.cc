#include "engine/cpu/team.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "engine/backend/core_turn.h"
#include "hwy/cache_control.h"

namespace tensoryard::cpu {
namespace {

// LAPACK makes thousands of short parallel calls in a row, and a sleeping thread takes about as
// long as this to wake.
constexpr auto kSpinTime = std::chrono::microseconds(100);

// Waits until `state` is no longer `old`.
template <typename State>
State AwaitChange(const std::atomic<State>& state, State old) {
  const auto give_up = std::chrono::steady_clock::now() + kSpinTime;
  for (int spins = 1; state.load(std::memory_order_relaxed) == old; ++spins) {
    hwy::Pause();
    if (spins % 32 == 0 && std::chrono::steady_clock::now() > give_up) state.wait(old);
  }
  return state.load();
}

}  // namespace

Team::Token::Token(Team& team, bool wanted, Help help) : team_(team) {
  CoreTurn::GiveWayIfAsked();
  CoreTurn* turn = CoreTurn::Current();
  int helpers = wanted ? team.size() - 1 : 0;
  if (turn != nullptr) {
    has_bound_turn_ = help == Help::kBound && !turn->is_bound.exchange(true);
    const int allowed = help == Help::kBound ? turn->most_bound_helpers : turn->most_helpers;
    helpers = turn->helpers > 0 ? 0 : std::min(helpers, allowed);
  }
  if (helpers == 0 || team.taken_.exchange(true)) return;
  size_ += helpers;
  if (turn != nullptr) turn->helpers = helpers;
}

Team::Token::~Token() {
  CoreTurn* turn = CoreTurn::Current();
  if (turn != nullptr && has_bound_turn_) turn->is_bound = false;
  if (size_ == 1) return;
  if (turn != nullptr) turn->helpers = 0;
  team_.taken_.store(false);
}

Team::Team(int size) : helpers_(size - 1) {
  for (int member = 1; member < size; ++member) {
    helpers_[member - 1].thread = std::jthread([this, member] { Serve(member); });
  }
}

Team::~Team() {
  for (Helper& helper : helpers_) {
    helper.state.store(kStopping);
    helper.state.notify_all();
  }
}

void Team::Run(int members, absl::FunctionRef<void(int)> job, bool needs_everyone) {
  if (members == 1) return job(0);
  job_ = &job;
  KeepHelpersOffThisCore();
  for (int i = 0; i < members - 1; ++i) {
    helpers_[i].state.store(kPosted);
    helpers_[i].state.notify_all();
  }
  job(0);
  for (int i = 0; i < members - 1; ++i) {
    std::atomic<State>& state = helpers_[i].state;
    State seen = kPosted;
    if (!needs_everyone && state.compare_exchange_strong(seen, kIdle)) continue;
    for (seen = state.load(); seen != kIdle;) seen = AwaitChange(state, seen);
  }
}

// Linux often wakes a helper on the core of the thread that woke it, and then takes several
// milliseconds to part them.
void Team::KeepHelpersOffThisCore() {
  const int core = sched_getcpu();
  cpu_set_t others;
  if (core < 0 || std::exchange(avoided_core_, core) == core ||
      sched_getaffinity(0, sizeof(others), &others) != 0)
    return;
  if (CPU_COUNT(&others) >= size()) CPU_CLR(core, &others);
  for (Helper& helper : helpers_)
    pthread_setaffinity_np(helper.thread.native_handle(), sizeof(others), &others);
}

void Team::Serve(int member) {
  std::atomic<State>& state = helpers_[member - 1].state;
  while (AwaitChange(state, kIdle) != kStopping) {
    State posted = kPosted;
    if (!state.compare_exchange_strong(posted, kRunning)) continue;
    (*job_)(member);
    state.store(kIdle);
    state.notify_all();
  }
}

}  // namespace tensoryard::cpu
