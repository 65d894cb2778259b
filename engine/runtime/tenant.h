#pragma once

#include <atomic>
#include <cstdint>
#include <numeric>
#include <vector>

#include "engine/backend/account.h"
#include "engine/ops/registry.h"
#include "engine/store/visible_names.h"

namespace tensoryard {

// What one team's sessions share. Another's can reach only the names that it shares.
struct Tenant {
  Tenant(Account& account, DataDirectory* directory, const Shares& shares, bool has_accelerator)
      : account(account),
        names(account, directory, has_accelerator),
        visible(names, shares),
        runs_by_op(AllOps().size()) {}

  Account& account;
  NameStore names;
  VisibleNames visible;
  // In the order of AllOps.
  std::vector<std::atomic<std::int64_t>> runs_by_op;

  std::int64_t ops_run() const {
    return std::accumulate(runs_by_op.begin(), runs_by_op.end(), std::int64_t{0});
  }
};

}  // namespace tensoryard
