#include "engine/cuda/kernel_cache.h"

#include <algorithm>

namespace tensoryard::cuda {

KernelCache::KernelCache(int ordinal, int architecture, std::size_t capacity)
    : architecture_(architecture), capacity_(capacity) {
  const unsigned threads = std::clamp(std::thread::hardware_concurrency() / 2, 1U, 6U);
  while (compilers_.size() < threads) {
    compilers_.emplace_back([this, ordinal](const std::stop_token& stop) {
      cudaSetDevice(ordinal);
      CompileWhatIsWanted(stop);
    });
  }
}

std::shared_ptr<CompiledKernel> KernelCache::Use(const std::string& name, Kernel& evicted) {
  auto found = entries_.find(name);
  if (found == entries_.end()) {
    if (entries_.size() == capacity_) {
      const auto oldest = std::ranges::min_element(
          entries_, {}, [](const auto& named) { return named.second.last_use; });
      evicted = std::move(oldest->second.kernel);
      entries_.erase(oldest);
    }
    found =
        entries_.emplace(name, Entry{std::make_shared<CompiledKernel>(name, architecture_)}).first;
  }
  found->second.last_use = ++uses_;
  return found->second.kernel;
}

bool KernelCache::IsOftenAskedFor(const std::string& name) {
  if (asks_.size() >= 4 * capacity_) asks_.clear();
  if (++asks_[name] < kFewestAsks) return false;
  asks_.erase(name);
  return true;
}

absl::StatusOr<KernelCache::Kernel> KernelCache::Ask(const std::string& name,
                                                     std::int64_t elements) {
  Kernel evicted;
  MutexLock lock(mutex_);
  const bool is_new = !entries_.contains(name);
  if (is_new && elements < kFewestCompiled && !IsOftenAskedFor(name)) return nullptr;
  const std::shared_ptr<CompiledKernel> kernel = Use(name, evicted);
  if (is_new) {
    std::erase_if(wanted_, [](const auto& each) { return each.expired(); });
    wanted_.push_back(kernel);
    is_wanted_.notify_one();
  }
  lock.unlock();
  if (!is_new && elements >= kFewestAwaited) TY_RETURN_IF_ERROR(kernel->Load());
  return kernel->is_loaded() ? kernel : nullptr;
}

absl::StatusOr<KernelCache::Kernel> KernelCache::Await(const std::string& name) {
  Kernel evicted;
  MutexLock lock(mutex_);
  std::shared_ptr<CompiledKernel> kernel = Use(name, evicted);
  lock.unlock();
  TY_RETURN_IF_ERROR(kernel->Load());
  return kernel;
}

absl::StatusOr<std::int64_t> KernelCache::AwaitAll() {
  std::vector<std::shared_ptr<CompiledKernel>> kernels;
  MutexLock lock(mutex_);
  kernels.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) kernels.push_back(entry.kernel);
  lock.unlock();
  for (const auto& kernel : kernels) TY_RETURN_IF_ERROR(kernel->Load());
  return std::ssize(kernels);
}

void KernelCache::CompileWhatIsWanted(const std::stop_token& stop) {
  const auto has_work = [&] {
    mutex_.AssumeHeld();
    return !wanted_.empty();
  };
  while (!stop.stop_requested()) {
    MutexLock lock(mutex_);
    if (!is_wanted_.wait(lock, stop, has_work)) return;
    const std::weak_ptr<CompiledKernel> next = std::move(wanted_.front());
    wanted_.pop_front();
    lock.unlock();
    // After a failure its callers go without, until one that must wait for it tries again.
    if (const auto kernel = next.lock()) kernel->Load().IgnoreError();
  }
}

}  // namespace tensoryard::cuda
