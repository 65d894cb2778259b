#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "engine/backend/device.h"
#include "engine/runtime/scheduler.h"
#include "engine/runtime/session.h"
#include "engine/store/name_store.h"

namespace tensoryard {

// What sessions share: devices, workers and names. Thread-safe; must outlive its sessions and
// every tensor.
class Engine {
 public:
  // `accelerator` may be null.
  Engine(int cores, std::unique_ptr<Device> host, std::unique_ptr<Device> accelerator)
      : host_(std::move(host)), accelerator_(std::move(accelerator)), scheduler_(cores) {}
  // A closed session's queue lives on in its last callbacks, and gives its host stream back last.
  ~Engine() { host_->WaitUntilNoStreamIsLeased(); }

  absl::StatusOr<std::unique_ptr<Session>> OpenSession() {
    absl::StatusOr<StreamLease> stream = host_->LeaseStream();
    if (!stream.ok()) return stream.status();
    return std::make_unique<Session>(*this, *std::move(stream));
  }

  Device& host() const { return *host_; }
  Device* accelerator() const { return accelerator_.get(); }
  // The default one first.
  std::vector<Device*> devices() const {
    if (accelerator_ == nullptr) return {host_.get()};
    return {accelerator_.get(), host_.get()};
  }
  NameStore& names() { return names_; }
  std::int64_t ops_run() const { return ops_run_.load(std::memory_order_relaxed); }

 private:
  friend Session;

  const std::unique_ptr<Device> host_;
  const std::unique_ptr<Device> accelerator_;
  NameStore names_;
  std::atomic<std::int64_t> ops_run_ = 0;
  Scheduler scheduler_;  // Last, so that its work ends before the rest goes.
};

}  // namespace tensoryard
