#include "server/housekeeper.h"

#include <condition_variable>

#include "engine/core/mutex.h"
#include "server/allocator.h"

namespace tensoryard::server {
namespace {

constexpr auto kPeriod = std::chrono::milliseconds(250);

void Tidy(Daemon& daemon) {
  const Clock::time_point now = Clock::now();
  daemon.calls.EndThoseStalledSince(now - daemon.stall_timeout);
  daemon.upload_turns.EndLongTurns();
  daemon.audit.ReportDropped(std::chrono::seconds(10));
  for (State* state : daemon.tenants()) {
    state->sessions.CloseExpired(now);
    for (const auto& session : state->sessions.All()) {
      session->handles().FailUploadsDeclaredBefore(now - daemon.stall_timeout);
    }
  }
  AccountForHeap(daemon.engine.host());
  for (Device* device : daemon.engine.devices()) device->ReleaseIdleMemory();
}

}  // namespace

std::jthread RepeatInBackground(absl::AnyInvocable<void(const std::stop_token&)> chore) {
  return std::jthread([chore = std::move(chore)](const std::stop_token& stop) mutable {
    Mutex mutex;  // It guards nothing: a wait that can be stopped needs one.
    std::condition_variable_any never;
    MutexLock lock(mutex);
    while (!never.wait_for(lock, stop, kPeriod, [&] { return stop.stop_requested(); })) chore(stop);
  });
}

std::jthread StartHousekeeper(Daemon& daemon) {
  return RepeatInBackground([&daemon](const std::stop_token&) { Tidy(daemon); });
}

}  // namespace tensoryard::server
