#pragma once

// An accelerator checks indices as its kernels run, which is after their op has returned. Until
// then the op's results, and all that is computed from them, are *in doubt*. They can be used on
// the accelerator at once, but whoever copies them off it first waits for the outcome of the
// checks.

#include <future>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "engine/core/mutex.h"

namespace tensoryard {

// The outcome of one op's checks.
using Verdict = std::shared_ptr<const std::shared_future<absl::Status>>;

// The verdicts that one step's results depend on. Thread-safe.
class Doubts {
 public:
  void Add(Verdict verdict);
  void Inherit(const Doubts& other);
  // Waits for all the verdicts, and returns the first error.
  absl::Status Resolve() const;

 private:
  std::vector<Verdict> Verdicts() const;

  mutable Mutex mutex_;
  std::vector<Verdict> verdicts_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard
