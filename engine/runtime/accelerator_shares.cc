#include "engine/runtime/accelerator_shares.h"

#include <algorithm>
#include <utility>

#include "engine/core/assertion.h"

namespace tensoryard {

struct AcceleratorShares::Standing {
  const Account* tenant;
  Seconds time;
  int workers = 0;
  int places = 0;
  bool waits_for_place = false;
  int most_places = kPlacesAlone;
};

AcceleratorShares::Hold AcceleratorShares::Take(Holding holding) {
  ChargeHolders();
  // A session's holdings lie side by side, so that it can be charged once for all of them.
  return held_.insert(std::ranges::find(held_, holding.session_time, &Holding::session_time),
                      holding);
}

void AcceleratorShares::Release(Hold hold) {
  ChargeHolders();
  held_.erase(hold);
}

void AcceleratorShares::ChargeHolders() {
  const Clock::time_point now = Clock::now();
  const Seconds elapsed = now - std::exchange(charged_until_, now);
  const Seconds* last = nullptr;
  for (const Holding& each : held_) {
    if (each.session_time != last) used_.Charge(each.tenant, *each.session_time, elapsed);
    last = each.session_time;
  }
}

std::vector<AcceleratorShares::Standing> AcceleratorShares::Standings(
    std::span<const Claim> waiting) {
  ChargeHolders();
  std::vector<Standing> tenants;
  const auto standing_of = [&](const Account* tenant, Seconds& session_time) -> Standing& {
    // A new session is owed nothing. Each `Call` is one, and a flow of them could otherwise keep
    // an old session waiting for ever.
    if (session_time == Seconds{}) session_time = used_.OfBusiestSession(tenant);
    const Seconds time = used_.CatchUp(tenant, session_time);
    const auto found = std::ranges::find(tenants, tenant, &Standing::tenant);
    return found != tenants.end() ? *found : tenants.emplace_back(Standing{tenant, time});
  };
  for (const Holding& each : held_) {
    Standing& standing = standing_of(each.tenant, *each.session_time);
    ++(each.resource == Resource::kWorker ? standing.workers : standing.places);
  }
  for (const Claim& each : waiting)
    standing_of(each.tenant, *each.session_time).waits_for_place |= each.is_long;
  for (const Standing& rival : tenants) {
    if (rival.places == 0 && !rival.waits_for_place) continue;
    for (Standing& each : tenants) {
      if (&each == &rival) continue;
      each.most_places = std::min(each.most_places, rival.time < each.time ? 1 : kPlacesToCatchUp);
    }
  }
  return tenants;
}

std::optional<std::size_t> AcceleratorShares::Choose(std::span<const Claim> waiting) {
  const std::vector<Standing> tenants = Standings(waiting);
  const auto workers = std::ranges::count(held_, Resource::kWorker, &Holding::resource);
  std::optional<std::size_t> best;
  std::pair<Seconds, Seconds> least_times;
  for (std::size_t i = 0; i < waiting.size(); ++i) {
    const Claim& claim = waiting[i];
    const Standing& own = *std::ranges::find(tenants, claim.tenant, &Standing::tenant);
    if (claim.is_long && own.places >= own.most_places) continue;
    // One more worker lets short ops pass their own tenant's long ones.
    if (own.workers > 0 && workers >= kWorkers + (claim.is_long ? 0 : 1)) continue;
    const std::pair times(own.time, *claim.session_time);
    if (best && least_times <= times) continue;
    best = i;
    least_times = times;
  }
  return best;
}

bool AcceleratorShares::HasSparePlace(const Account* tenant, std::span<const Claim> waiting) {
  const std::vector<Standing> tenants = Standings(waiting);
  const auto own = std::ranges::find(tenants, tenant, &Standing::tenant);
  TY_ASSERT(own != tenants.end());
  return !own->waits_for_place && own->places < own->most_places;
}

}  // namespace tensoryard
