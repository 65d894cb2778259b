#pragma once

#include <atomic>
#include <memory>

#include "absl/functional/any_invocable.h"
#include "engine/cuda/fault_reporter.h"
#include "engine/cuda/handles.h"

namespace tensoryard::cuda {

// Tracks one stream's index checks, which its kernels make long after they were queued.
class IndexChecks : public std::enable_shared_from_this<IndexChecks> {
 public:
  bool is_open() const { return is_open_; }
  // Returns the open check, or opens a new one. Opening waits if too many checks have yet to run.
  absl::StatusOr<FaultReporter> Open(cudaStream_t stream);
  // Closes the open check, and returns a function that passes its outcome to `done`. Call that with
  // the stream's status once the check's kernels have run: on any thread, but in the checks' order.
  absl::AnyInvocable<void(absl::Status)> Close(absl::AnyInvocable<void(absl::Status)> done);

 private:
  static constexpr std::uint64_t kMostPending = 1024;

  IndexFault& FaultOf(std::uint64_t number) const {
    return static_cast<IndexFault*>(faults_.get())[number % kMostPending];
  }

  Owned<void*, cudaFree> claim_;
  Owned<void*, cudaFreeHost> faults_;
  bool is_open_ = false;
  std::uint64_t opened_ = 0;
  std::atomic<std::uint64_t> finished_ = 0;
};

}  // namespace tensoryard::cuda
