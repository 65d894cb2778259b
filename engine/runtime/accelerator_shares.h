#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>
#include <span>
#include <vector>

#include "engine/runtime/used_time.h"

namespace tensoryard {

// Decides whose task goes next on the accelerator: the tenant, and then the session, that has had
// least of its time. A task needs a worker to launch kernels. A launched kernel cannot be
// preempted, so a long op also needs one of its tenant's few *places* on the device, and keeps that
// until its kernels have run. For one thread at a time.
class AcceleratorShares {
 public:
  using Seconds = UsedTime::Seconds;

  // The number of workers that launch kernels. A tenant that has no worker gets one even beyond
  // this number, since other tenants' workers may be blocked for long.
  static constexpr int kWorkers = 16;
  // The places of a tenant that has the device to itself: enough that the device never runs dry.
  static constexpr int kPlacesAlone = 16;
  // Of several tenants with long ops, the one that has had least time has this many places, and
  // each of the others has one.
  static constexpr int kPlacesToCatchUp = 4;

  // A task that waits for a worker, and if its op is long, for a place.
  struct Claim {
    const Account* tenant;
    Seconds* session_time;
    bool is_long;
  };

  enum class Resource : std::uint8_t { kWorker, kPlace };
  // A worker or a place that a session holds.
  struct Holding {
    const Account* tenant;
    Seconds* session_time;
    Resource resource;
  };
  using Hold = std::list<Holding>::iterator;

  // A session is charged for as long as it holds anything. `session_time` must outlive the hold.
  Hold Take(Holding holding);
  void Release(Hold hold);

  // Returns the index of the claim that should start now, if any may. The earlier claim wins a tie.
  std::optional<std::size_t> Choose(std::span<const Claim> waiting);
  // Whether a task that has a worker may take a place without queueing for it.
  bool HasSparePlace(const Account* tenant, std::span<const Claim> waiting);

 private:
  using Clock = std::chrono::steady_clock;
  struct Standing;

  void ChargeHolders();
  // Returns a Standing for each tenant that holds or claims anything.
  std::vector<Standing> Standings(std::span<const Claim> waiting);

  UsedTime used_;
  std::list<Holding> held_;
  Clock::time_point charged_until_ = Clock::now();
};

}  // namespace tensoryard
