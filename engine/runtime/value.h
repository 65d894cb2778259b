#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "engine/core/mutex.h"
#include "engine/memory/tensor.h"

namespace tensoryard {

// A future that holds a tensor or an error. It is set once. Thread-safe.
class Value {
 public:
  Value() = default;
  explicit Value(absl::StatusOr<Tensor> outcome) : ready_(true), outcome_(std::move(outcome)) {}

  bool ready() const { return ready_.load(std::memory_order_acquire); }
  // The value must be ready.
  const absl::StatusOr<Tensor>& get() const { return *outcome_; }  // NOLINT(*-optional-access)

  // Sets the value and runs the waiters on this thread. Does nothing if it was already set.
  void Set(absl::StatusOr<Tensor> outcome) {
    MutexLock lock(mutex_);
    if (ready()) return;
    outcome_ = std::move(outcome);
    ready_.store(true, std::memory_order_release);
    auto waiters = std::move(waiters_);
    lock.unlock();
    for (auto& waiter : waiters) waiter(*this);
  }

  // Calls `waiter` once the value is set, which may be at once. A waiter must not block.
  void WhenReady(absl::AnyInvocable<void(const Value&)> waiter) {
    MutexLock lock(mutex_);
    if (!ready()) return waiters_.push_back(std::move(waiter));
    lock.unlock();
    waiter(*this);
  }

  bool is_awaited() {
    const MutexLock lock(mutex_);
    return !waiters_.empty();
  }

 private:
  Mutex mutex_;
  std::atomic<bool> ready_ = false;
  std::optional<absl::StatusOr<Tensor>> outcome_;
  std::vector<absl::AnyInvocable<void(const Value&)>> waiters_ ABSL_GUARDED_BY(mutex_);
};

using ValuePtr = std::shared_ptr<Value>;
using Values = absl::InlinedVector<ValuePtr, 2>;

inline Values PendingValues(std::size_t count) {
  Values values(count);
  for (ValuePtr& value : values) value = std::make_shared<Value>();
  return values;
}

inline ValuePtr FailedValue(absl::Status error) {
  return std::make_shared<Value>(std::move(error));
}

}  // namespace tensoryard
