#pragma once

#include <algorithm>
#include <chrono>
#include <map>

#include "engine/backend/account.h"

namespace tensoryard {

// Records how much of one device's time each tenant and each session has had. A session stores its
// own total, which it passes in as `session_time`. For one thread at a time.
class UsedTime {
 public:
  using Seconds = std::chrono::duration<double>;

  // An idle tenant or session falls at most this far behind the busiest, so it cannot save up time
  // and then shut others out.
  static constexpr Seconds kMostOwed{0.1};

  void Charge(const Account* tenant, Seconds& session_time, Seconds used) {
    Usage& usage = usage_[tenant];
    usage.time += used;
    session_time += used;
    usage.busiest_session = std::max(usage.busiest_session, session_time);
    busiest_tenant_ = std::max(busiest_tenant_, usage.time);
  }

  // Brings the tenant and the session to within kMostOwed of the busiest. Returns the tenant's
  // time.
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
