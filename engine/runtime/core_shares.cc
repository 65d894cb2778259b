#include "engine/runtime/core_shares.h"

#include <algorithm>
#include <ranges>
#include <tuple>
#include <vector>

#include "engine/core/sizes.h"

namespace tensoryard {
namespace {

// Whether a task has lost its core, and is expected to leave at the end of its block. A task in a
// library call does not count, nor does one that has held its core for more than a slice and a
// block. That limits how long any task waits for another.
bool IsAboutToLeave(const CoreShares::Claim* claim) {
  return claim->is_running && !claim->has_core && !claim->is_bound &&
         claim->held < CoreShares::kSlice + CoreShares::kLongestBlock;
}

}  // namespace

// One tenant's claims, the most deserving first.
struct CoreShares::Contender {
  const Account* tenant;
  Seconds time;
  std::vector<Claim*> claims;
  std::size_t granted = 0;
  // Those of the granted claims, and those that their helpers are using.
  int cores = 0;
  int helpers_to_count = 0;
};

void CoreShares::Assign(std::span<Claim> claims) {
  std::vector<Contender> tenants;
  for (Claim& claim : claims) {
    const Seconds time = used_.CatchUp(claim.tenant, *claim.session_time);
    auto tenant = std::ranges::find(tenants, claim.tenant, &Contender::tenant);
    if (tenant == tenants.end()) tenant = tenants.insert(tenant, {claim.tenant, time});
    tenant->claims.push_back(&claim);
    tenant->helpers_to_count += claim.helpers;
  }
  for (Contender& tenant : tenants) {
    const auto chosen = std::min<std::ptrdiff_t>(cores_, std::ssize(tenant.claims));
    std::ranges::partial_sort(tenant.claims, tenant.claims.begin() + chosen, {}, [](Claim* each) {
      const bool is_within_slice = each->is_running && each->held < kSlice;
      return std::tuple(!is_within_slice, -std::max(each->waited, kLongestWait),
                        *each->session_time, !each->is_short, each);
    });
  }
  // Each core goes to the tenant that has had least time, counting the cores that it has just got.
  // A tenant's helpers count as its claims, against other tenants' claims.
  const auto rank = [](const Contender& each) {
    const bool wants_more = each.granted < each.claims.size() || each.helpers_to_count > 0;
    return std::pair(!wants_more, each.time + (each.cores * 2 * UsedTime::kMostOwed));
  };
  for (int core = 0; core < cores_ && !tenants.empty(); ++core) {
    Contender& next = *std::ranges::min_element(tenants, {}, rank);
    if (rank(next).first) break;
    if (next.granted < next.claims.size()) {
      next.claims[next.granted++]->has_core = true;
    } else {
      --next.helpers_to_count;
    }
    ++next.cores;
  }
  GrantHelpers(tenants);
  if (tenants.size() > 1) std::ranges::for_each(tenants, AwaitHandovers);
}

// A task that has lost its core runs on to the end of its block. If its successor started
// meanwhile, a tenant with many sessions would have two threads for each core, at others' expense.
void CoreShares::AwaitHandovers(const Contender& tenant) {
  auto leaving = std::ranges::count_if(tenant.claims, IsAboutToLeave);
  for (Claim* claim : std::span(tenant.claims).first(tenant.granted) | std::views::reverse) {
    if (leaving == 0 || claim->is_running || claim->is_short) continue;
    claim->has_core = false;
    --leaving;
  }
}

void CoreShares::GrantHelpers(std::span<Contender> tenants) const {
  std::int64_t granted = 0;
  // A tenant whose library calls cannot give way has more threads than its share. The system
  // divides the cores evenly among threads, so the others are allowed as many.
  int most_threads = 0;
  for (const Contender& tenant : tenants) {
    granted += static_cast<std::int64_t>(tenant.granted);
    int threads = 0;
    for (const Claim* claim : tenant.claims) {
      if (claim->is_running && !IsAboutToLeave(claim))
        threads += 1 + (claim->is_bound ? claim->helpers : 0);
    }
    if (tenants.size() > 1) most_threads = std::max(most_threads, std::min(threads, cores_));
  }
  for (const Contender& tenant : tenants) {
    const auto tasks = static_cast<std::int64_t>(tenant.granted);
    if (tasks == 0) continue;
    const std::int64_t share = cores_ / std::ssize(tenants);
    const std::int64_t fair = std::max(CeilDiv(cores_ - granted, granted), (share / tasks) - 1);
    for (Claim* claim : std::span(tenant.claims).first(tasks)) {
      claim->most_bound_helpers = static_cast<int>(fair);
      claim->most_helpers = static_cast<int>(std::max(fair, (most_threads / tasks) - 1));
    }
  }
}

}  // namespace tensoryard
