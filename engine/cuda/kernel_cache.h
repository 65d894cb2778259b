#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "engine/core/mutex.h"
#include "engine/cuda/compiled_kernel.h"

namespace tensoryard::cuda {

// The fused kernels of one GPU, shared by all of its streams. To compile one takes about as long as
// to interpret a billion elements, so threads of its own do that while callers go on without. When
// the cache is full, the least recently used kernel is dropped.
class KernelCache {
 public:
  using Kernel = std::shared_ptr<const CompiledKernel>;

  static constexpr std::size_t kCapacity = 1024;
  // A kernel is worth compiling for this many elements, or once it has been asked for this often.
  static constexpr std::int64_t kFewestCompiled = 256 * kKiB;
  static constexpr int kFewestAsks = 32;
  // For this many elements, only the first caller goes without. So a loop over large arrays runs at
  // full speed from its second round, and does not fill the GPU with slow work meanwhile.
  static constexpr std::int64_t kFewestAwaited = 4 * kMiB;

  KernelCache(int ordinal, int architecture, std::size_t capacity = kCapacity);

  // Returns the kernel that fused_plan.h named, or null if work on `elements` should go without.
  absl::StatusOr<Kernel> Ask(const std::string& name, std::int64_t elements);
  // Returns it in any case. Only callers that want the same kernel wait for one another.
  absl::StatusOr<Kernel> Await(const std::string& name);
  // Compiles every kernel that has been found worth it, and returns how many there are.
  absl::StatusOr<std::int64_t> AwaitAll();

 private:
  // Adds the kernel if it is new. One that has to make room for it goes to `evicted`, since it must
  // not be unloaded under the lock.
  std::shared_ptr<CompiledKernel> Use(const std::string& name, Kernel& evicted)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool IsOftenAskedFor(const std::string& name) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void CompileWhatIsWanted(const std::stop_token& stop);

  struct Entry {
    std::shared_ptr<CompiledKernel> kernel;
    std::uint64_t last_use;
  };

  const int architecture_;
  const std::size_t capacity_;
  Mutex mutex_;
  std::uint64_t uses_ ABSL_GUARDED_BY(mutex_) = 0;
  std::unordered_map<std::string, Entry> entries_ ABSL_GUARDED_BY(mutex_);
  // How often small work has asked for each of some kernels that have no entry.
  std::unordered_map<std::string, int> asks_ ABSL_GUARDED_BY(mutex_);
  std::deque<std::weak_ptr<CompiledKernel>> wanted_ ABSL_GUARDED_BY(mutex_);
  std::condition_variable_any is_wanted_;
  std::vector<std::jthread> compilers_;
};

}  // namespace tensoryard::cuda
