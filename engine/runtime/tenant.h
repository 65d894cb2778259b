#pragma once

#include <atomic>
#include <cstdint>

#include "engine/backend/account.h"
#include "engine/store/name_store.h"

namespace tensoryard {

// What one team's sessions share, and no other's can reach.
struct Tenant {
  Tenant(Account& account, DataDirectory* directory, bool has_accelerator)
      : account(account), names(account.name(), directory, has_accelerator) {}

  Account& account;
  NameStore names;
  std::atomic<std::int64_t> ops_run = 0;
};

}  // namespace tensoryard
