#include "engine/cuda/event_watcher.h"

#include <chrono>
#include <unordered_set>

namespace tensoryard::cuda {

EventWatcher::EventWatcher(int ordinal)
    : thread_([this, ordinal](const std::stop_token& stop) {
        cudaSetDevice(ordinal);
        Poll(stop);
      }) {}

void EventWatcher::Watch(cudaStream_t stream, OwnedEvent event,
                         absl::AnyInvocable<void(absl::Status)> done) {
  const MutexLock lock(mutex_);
  new_.push_back({.stream = stream, .event = std::move(event), .done = std::move(done)});
  added_.notify_one();
}

void EventWatcher::Poll(const std::stop_token& stop) {
  constexpr auto kInterval = std::chrono::microseconds(20);
  // A sleep lasts far longer than it is asked to, which matters little only after a long wait.
  constexpr auto kLongestSpin = std::chrono::milliseconds(20);
  std::list<Watched> pending;
  auto last_news = std::chrono::steady_clock::now();
  while (true) {
    MutexLock lock(mutex_);
    const auto has_news = [&] {
      mutex_.AssumeHeld();
      return !new_.empty();
    };
    if (pending.empty() && !added_.wait(lock, stop, has_news)) return;
    if (has_news()) last_news = std::chrono::steady_clock::now();
    pending.splice(pending.end(), new_);
    lock.unlock();
    std::unordered_set<cudaStream_t> busy;
    pending.remove_if([&](Watched& watched) {
      if (busy.contains(watched.stream)) return false;
      const cudaError_t state = cudaEventQuery(watched.event.get());
      if (state == cudaErrorNotReady) {
        busy.insert(watched.stream);
      } else {
        watched.done(Check(state));
      }
      return state != cudaErrorNotReady;
    });
    if (pending.empty()) continue;
    if (std::chrono::steady_clock::now() - last_news < kLongestSpin) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(kInterval);
    }
  }
}

}  // namespace tensoryard::cuda
