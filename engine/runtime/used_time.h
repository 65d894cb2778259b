#pragma once

#include <algorithm>
#include <chrono>
#include <map>

#include "engine/backend/account.h"

namespace tensoryard {

// How much of one device's time each tenant and each session has had. A session keeps its own
// figure, from one task to the next. For one thread at a time.
class UsedTime {
 public:
  using Seconds = std::chrono::duration<double>;

  // Whoever has been idle is owed at most this much, so it cannot save up time and shut others out.
  static constexpr Seconds kMostOwed{0.1};

  void Charge(const Account* tenant, Seconds& session_time, Seconds used) {
    Usage& usage = usage_[tenant];
    usage.time += used;
    session_time += used;
    usage.busiest_session = std::max(usage.busiest_session, session_time);
    busiest_tenant_ = std::max(busiest_tenant_, usage.time);
  }

  // Writes off what the tenant and the session are owed beyond kMostOwed. Gives the tenant's time.
  Seconds CatchUp(const Account* tenant, Seconds& session_time) {
    Usage& usage = usage_[tenant];
    usage.time = std::max(usage.time, busiest_tenant_ - kMostOwed);
    session_time = std::max(session_time, usage.busiest_session - kMostOwed);
    return usage.time;
  }

  Seconds OfBusiestSession(const Account* tenant) { return usage_[tenant].busiest_session; }

 private:
  struct Usage {
    Seconds time{};
    Seconds busiest_session{};
  };

  std::map<const Account*, Usage> usage_;
  Seconds busiest_tenant_{};
};

}  // namespace tensoryard
