#include "engine/runtime/engine.h"

#include "engine/core/status.h"

namespace tensoryard {

Engine::Engine(int cores, std::unique_ptr<Device> host, std::unique_ptr<Device> accelerator,
               std::unique_ptr<DataDirectory> directory)
    : host_(std::move(host)),
      accelerator_(std::move(accelerator)),
      directory_(std::move(directory)),
      scheduler_(cores, host_->budget(), accelerator_ != nullptr) {
  if (accelerator_ != nullptr) residency_.emplace(*accelerator_, *host_);
  if (directory_ != nullptr) {
    host_->set_reclaim([this](Stream&, const Account* owner) {
      return directory_->eviction_order().EvictOne(owner);
    });
  }
}

Tenant& Engine::AddTenant(const std::string& name) {
  return tenants_.emplace_back(accounts_.emplace_back(name), directory_.get(), shares_,
                               accelerator_ != nullptr);
}

absl::StatusOr<std::unique_ptr<Session>> Engine::OpenSession(Tenant& tenant) {
  TY_ASSIGN_OR_RETURN(std::shared_ptr<StepQueue> queue, NewQueue(tenant));
  TY_ASSIGN_OR_RETURN(std::shared_ptr<StepQueue> downloads, NewQueue(tenant));
  return std::make_unique<Session>(*this, tenant, std::move(queue), std::move(downloads));
}

absl::StatusOr<std::shared_ptr<StepQueue>> Engine::NewQueue(Tenant& tenant) {
  TY_ASSIGN_OR_RETURN(StreamLease stream, host_->LeaseStream(tenant.account));
  return StepQueue::Create(scheduler_, std::move(stream), residency_ ? &*residency_ : nullptr);
}

std::vector<Device*> Engine::devices() const {
  if (accelerator_ == nullptr) return {host_.get()};
  return {accelerator_.get(), host_.get()};
}

}  // namespace tensoryard
