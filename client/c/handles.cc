#include "client/c/handles.h"

#include <atomic>
#include <unordered_map>

#include "absl/base/no_destructor.h"
#include "client/c/boundary.h"
#include "engine/core/mutex.h"

namespace tensoryard::c_client {
namespace {

// Uninitialized memory is unlikely to hold a number from here on.
std::atomic<std::uintptr_t> next_handle = 0x5459'6172'0000'0000;

template <typename Handle, typename Object>
class HandleTable {
 public:
  // It is never destroyed, since a program may still use its handles as it exits.
  static HandleTable& Get() {
    static absl::NoDestructor<HandleTable> table;
    return *table;
  }

  Handle* Add(Object object) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): Nothing is ever read through it.
    auto* handle = reinterpret_cast<Handle*>(next_handle.fetch_add(alignof(std::max_align_t)));
    const MutexLock lock(mutex_);
    objects_.emplace(handle, std::move(object));
    return handle;
  }

  absl::StatusOr<Object> Find(const Handle* handle, std::string_view if_absent) {
    const MutexLock lock(mutex_);
    const auto found = objects_.find(handle);
    if (found == objects_.end()) return absl::InvalidArgumentError(if_absent);
    return found->second;
  }

  void Remove(const Handle* handle) {
    // The object is destroyed after the lock is released, since that may write to the server.
    Guarded([&] {
      MutexLock lock(mutex_);
      const auto removed = objects_.extract(handle);
      lock.unlock();
      return absl::OkStatus();
    });
  }

 private:
  Mutex mutex_;
  std::unordered_map<const Handle*, Object> objects_ ABSL_GUARDED_BY(mutex_);
};

using Sessions = HandleTable<ty_session, OpenSession>;
using Arrays = HandleTable<ty_array, client::Array>;

}  // namespace

ty_session* NewHandle(OpenSession session) { return Sessions::Get().Add(std::move(session)); }
ty_array* NewHandle(client::Array array) { return Arrays::Get().Add(std::move(array)); }

absl::StatusOr<OpenSession> Find(const ty_session* handle) {
  return Sessions::Get().Find(handle, "the session was closed, or never connected");
}

absl::StatusOr<client::Array> Find(const ty_array* handle) {
  return Arrays::Get().Find(handle, "the array was freed, or never set");
}

void Release(const ty_session* handle) { Sessions::Get().Remove(handle); }
void Release(const ty_array* handle) { Arrays::Get().Remove(handle); }

}  // namespace tensoryard::c_client
