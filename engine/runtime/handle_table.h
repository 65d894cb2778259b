#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <unordered_map>

#include "absl/container/flat_hash_map.h"
#include "engine/core/mutex.h"
#include "engine/runtime/upload.h"
#include "engine/runtime/value.h"

namespace tensoryard {

// Identifies a value in a session. The client chooses it, and so can use a result before the daemon
// has replied.
using Handle = std::uint64_t;

inline constexpr std::size_t kMaxHandles = 1'000'000;

// A session's values by handle, and the uploads that were declared but have not begun. Thread-safe.
class HandleTable {
 public:
  using Clock = std::chrono::steady_clock;

  // Binds each handle to its value. If a handle is in use, or there would be too many, binds none.
  absl::Status Bind(std::span<const Handle> handles, std::span<const ValuePtr> values);
  absl::Status BindUpload(Handle handle, std::unique_ptr<Upload> upload);

  // An unknown handle gives a value that holds NOT_FOUND.
  ValuePtr Find(Handle handle) const;
  // Unknown handles are ignored.
  void Release(Handle handle);

  absl::StatusOr<std::unique_ptr<Upload>> TakeUpload(Handle handle);
  void FailUploadsDeclaredBefore(Clock::time_point cutoff);

  // Fails the values that are not ready, drops all handles, and makes later calls to Bind fail.
  void Close(const absl::Status& reason);
  std::size_t size() const;

 private:
  struct Declared {
    std::unique_ptr<Upload> upload;
    Clock::time_point at;
  };

  mutable Mutex mutex_;
  absl::flat_hash_map<Handle, ValuePtr> values_ ABSL_GUARDED_BY(mutex_);
  std::unordered_map<Handle, Declared> uploads_ ABSL_GUARDED_BY(mutex_);
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace tensoryard
