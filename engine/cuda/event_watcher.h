#pragma once

#include <condition_variable>
#include <list>
#include <thread>

#include "absl/functional/any_invocable.h"
#include "engine/core/mutex.h"
#include "engine/cuda/handles.h"

namespace tensoryard::cuda {

// Calls back when events complete or fail. It polls, because CUDA's own host callbacks never run
// after a fault. Thread-safe.
class EventWatcher {
 public:
  explicit EventWatcher(int ordinal);

  // The events of one stream are reported in order.
  void Watch(cudaStream_t stream, OwnedEvent event, absl::AnyInvocable<void(absl::Status)> done);

 private:
  struct Watched {
    cudaStream_t stream;
    OwnedEvent event;
    absl::AnyInvocable<void(absl::Status)> done;
  };

  void Poll(const std::stop_token& stop);

  Mutex mutex_;
  std::condition_variable_any added_;
  std::list<Watched> new_ ABSL_GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace tensoryard::cuda
