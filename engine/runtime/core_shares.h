#pragma once

#include <span>

#include "engine/runtime/used_time.h"

namespace tensoryard {

// Decides which large tasks have the cores: tenants get equal time, and so do each tenant's
// sessions. For one thread at a time.
class CoreShares {
 public:
  using Seconds = UsedTime::Seconds;

  // A task keeps its core for at least this long before another session of its tenant may take it.
  static constexpr Seconds kSlice{0.02};
  // A task that takes turns with others reaches the end of a block within this time of its slice.
  static constexpr Seconds kLongestBlock{0.08};
  // A task that has waited this long goes before the rest of its tenant's. New sessions have had
  // the least time, so an endless run of them would otherwise shut the older ones out.
  static constexpr Seconds kLongestWait{0.1};

  // A task that has a core, or could use one.
  struct Claim {
    const Account* tenant;
    // The session's total time on the cores, which lasts from one task to the next.
    Seconds* session_time;
    bool is_short = false;
    // How long the task has been without a core.
    Seconds waited{};
    bool is_running = false;
    // How long the task has had its core.
    Seconds held{};
    int helpers = 0;
    bool is_bound = false;

    // Assign sets these, with the meanings that CoreTurn gives them.
    bool has_core = false;
    int most_bound_helpers = 0;
    int most_helpers = 0;
  };

  explicit CoreShares(int cores) : cores_(cores) {}

  void Charge(const Account* tenant, Seconds& session_time, Seconds used) {
    used_.Charge(tenant, session_time, used);
  }
  // Decides which claims get a core, and how many helpers each may use. The earlier claim wins a
  // tie.
  void Assign(std::span<Claim> claims);

 private:
  struct Contender;

  static void AwaitHandovers(const Contender& tenant);
  void GrantHelpers(std::span<Contender> tenants) const;

  const int cores_;
  UsedTime used_;
};

}  // namespace tensoryard
