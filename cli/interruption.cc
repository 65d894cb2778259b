#include "cli/interruption.h"

#include <atomic>
#include <csignal>
#include <thread>

#include "engine/core/mutex.h"

namespace tensoryard::cli {
namespace {

// A wait for standard input, or for a LAPACK call, does not notice.
constexpr auto kGrace = std::chrono::seconds(1);

std::atomic<int> caught_signal = 0;
Mutex watched_mutex;
const client::Session* watched_session ABSL_GUARDED_BY(watched_mutex) = nullptr;

sigset_t StopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    // As it is under nohup, or in a script's background job.
    struct sigaction action = {};
    if (sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
      sigaddset(&signals, number);
  }
  return signals;
}

void CancelWatched() {
  const MutexLock lock(watched_mutex);
  if (watched_session != nullptr) watched_session->Cancel().IgnoreError();
}

}  // namespace

void CatchInterruptions() {
  const sigset_t signals = StopSignals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread([signals] {
    int number = 0;
    sigwait(&signals, &number);
    caught_signal = number;
    std::thread(CancelWatched).detach();
    std::this_thread::sleep_for(kGrace);
    DieIfInterrupted();
  }).detach();
}

CancelOnInterruption::CancelOnInterruption(const client::Session& session) {
  const MutexLock lock(watched_mutex);
  watched_session = &session;
}

CancelOnInterruption::~CancelOnInterruption() {
  const MutexLock lock(watched_mutex);
  watched_session = nullptr;
}

absl::Status CheckNotInterrupted(std::chrono::duration<double> wait) {
  constexpr std::chrono::duration<double> kStep(0.02);
  for (; wait.count() > 0 && caught_signal == 0; wait -= kStep)
    std::this_thread::sleep_for(std::min(wait, kStep));
  return caught_signal == 0 ? absl::OkStatus() : absl::CancelledError("interrupted");
}

void DieIfInterrupted() {
  if (caught_signal == 0) return;
  const sigset_t signals = StopSignals();
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  std::raise(caught_signal);
}

}  // namespace tensoryard::cli
