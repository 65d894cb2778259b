#include "engine/runtime/handle_table.h"

#include <utility>
#include <vector>

#include "engine/core/status.h"

// Dropping a value or an upload can free memory and run waiters, so none is dropped under the lock.

namespace tensoryard {

absl::Status HandleTable::Bind(std::span<const Handle> handles, std::span<const ValuePtr> values) {
  const MutexLock lock(mutex_);
  if (closed_) return absl::CancelledError("the session was closed");
  if (values_.size() + handles.size() > kMaxHandles) {
    return ResourceExhausted("a session holds at most %d handles", kMaxHandles);
  }
  for (std::size_t i = 0; i < handles.size(); ++i) {
    if (values_.try_emplace(handles[i], values[i]).second) continue;
    for (const Handle bound : handles.first(i)) values_.erase(bound);
    return absl::AlreadyExistsError(absl::StrFormat("handle %d is already in use", handles[i]));
  }
  return absl::OkStatus();
}

absl::Status HandleTable::BindUpload(Handle handle, std::unique_ptr<Upload> upload) {
  TY_RETURN_IF_ERROR(Bind({&handle, 1}, {&upload->value(), 1}));
  const MutexLock lock(mutex_);
  if (closed_) return absl::CancelledError("the session was closed");
  Declared& declared = uploads_[handle];
  declared.upload.swap(upload);
  declared.at = Clock::now();
  return absl::OkStatus();
}

ValuePtr HandleTable::Find(Handle handle) const {
  const MutexLock lock(mutex_);
  const auto found = values_.find(handle);
  if (found != values_.end()) return found->second;
  return FailedValue(NotFound("handle %d is unknown: it was never made, or was released", handle));
}

void HandleTable::Release(Handle handle) {
  decltype(values_)::node_type released;
  decltype(uploads_)::node_type abandoned;
  const MutexLock lock(mutex_);
  released = values_.extract(handle);
  // An upload that has not begun is being given up if only it and this handle hold its value.
  if (!uploads_.empty() && !released.empty() && released.mapped().use_count() == 2) {
    abandoned = uploads_.extract(handle);
  }
}

absl::StatusOr<std::unique_ptr<Upload>> HandleTable::TakeUpload(Handle handle) {
  const MutexLock lock(mutex_);
  if (auto node = uploads_.extract(handle); !node.empty()) return std::move(node.mapped().upload);
  const auto found = values_.find(handle);
  if (found != values_.end() && found->second->ready() && !found->second->get().ok()) {
    return found->second->get().status();
  }
  return NotFound("handle %d awaits no upload: declare it on the Run stream first", handle);
}

void HandleTable::FailUploadsDeclaredBefore(Clock::time_point cutoff) {
  std::vector<std::unique_ptr<Upload>> late;
  {
    const MutexLock lock(mutex_);
    for (auto& [handle, declared] : uploads_) {
      if (declared.at < cutoff) late.push_back(std::move(declared.upload));
    }
    std::erase_if(uploads_, [](const auto& entry) { return entry.second.upload == nullptr; });
  }
  for (const auto& upload : late) {
    upload->Fail(absl::DeadlineExceededError("the upload was declared, and its bytes never came"));
  }
}

void HandleTable::Close(const absl::Status& reason) {
  MutexLock lock(mutex_);
  closed_ = true;
  const auto values = std::exchange(values_, {});
  const auto uploads = std::exchange(uploads_, {});
  lock.unlock();
  for (const auto& [handle, value] : values) value->Set(reason);
}

std::size_t HandleTable::size() const {
  const MutexLock lock(mutex_);
  return values_.size();
}

}  // namespace tensoryard
