#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "engine/backend/device.h"
#include "engine/memory/residency.h"
#include "engine/runtime/scheduler.h"
#include "engine/runtime/session.h"
#include "engine/runtime/tenant.h"
#include "engine/store/data_directory.h"

namespace tensoryard {

// What sessions share: devices, workers and tenants. Thread-safe; must outlive its sessions and
// every tensor.
class Engine {
 public:
  // `accelerator` and `directory` may be null.
  Engine(int cores, std::unique_ptr<Device> host, std::unique_ptr<Device> accelerator,
         std::unique_ptr<DataDirectory> directory = nullptr);
  // A closed session's queues live until their last callbacks return. They release their host
  // streams last, so waiting for the streams waits for the queues.
  ~Engine() { host_->WaitUntilNoStreamIsLeased(); }

  // For one thread at a time. A tenant lasts as long as the engine.
  Tenant& AddTenant(const std::string& name);
  Shares& shares() { return shares_; }
  // Before any session.
  void set_op_observer(OpObserver observer) { op_observer_ = std::move(observer); }

  absl::StatusOr<std::unique_ptr<Session>> OpenSession(Tenant& tenant);

  Device& host() const { return *host_; }
  Device* accelerator() const { return accelerator_.get(); }
  // Returns the devices, with the default one first.
  std::vector<Device*> devices() const;
  DataDirectory* directory() const { return directory_.get(); }

 private:
  friend Session;

  absl::StatusOr<std::shared_ptr<StepQueue>> NewQueue(Tenant& tenant);

  // The order matters: each member may be used by those below it until they are destroyed.
  std::deque<Account> accounts_;
  OpObserver op_observer_;
  const std::unique_ptr<Device> host_;
  const std::unique_ptr<Device> accelerator_;
  std::optional<Residency> residency_;
  const std::unique_ptr<DataDirectory> directory_;
  Shares shares_;
  std::deque<Tenant> tenants_;
  Scheduler scheduler_;
};

}  // namespace tensoryard
