#pragma once

#include <atomic>
#include <cstdint>
#include <numeric>
#include <vector>

#include "engine/backend/account.h"
#include "engine/ops/registry.h"
#include "engine/store/name_store.h"

namespace tensoryard {

// What one team's sessions share, and no other's can reach.
struct Tenant {
  Tenant(Account& account, DataDirectory* directory, bool has_accelerator)
      : account(account), names(account, directory, has_accelerator), runs_by_op(AllOps().size()) {}

  Account& account;
  NameStore names;
  // In the order of AllOps.
  std::vector<std::atomic<std::int64_t>> runs_by_op;

  std::int64_t ops_run() const {
    return std::accumulate(runs_by_op.begin(), runs_by_op.end(), std::int64_t{0});
  }
};

}  // namespace tensoryard
