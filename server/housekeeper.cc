#include "server/housekeeper.h"

#include <malloc.h>

#include <condition_variable>

#include "server/log.h"

namespace tensoryard::server {
namespace {

constexpr auto kPeriod = std::chrono::milliseconds(250);
constexpr int kQuietRoundsBeforeTrim = 40;

std::int64_t Activity(const State& state) {
  return state.engine.ops_run() + state.bytes_received + state.bytes_sent +
         state.engine.host().budget().used();
}

void Tidy(State& state) {
  const Clock::time_point now = Clock::now();
  if (const int expired = state.sessions.CloseExpired(now); expired > 0) {
    LogInfo(absl::StrFormat("closed %d sessions whose lease ran out", expired));
  }
  state.stall_watch.EndThoseStalledSince(now - state.stall_timeout);
  for (const auto& session : state.sessions.All()) {
    session->handles().FailUploadsDeclaredBefore(now - state.stall_timeout);
  }
  for (Device* device : state.engine.devices()) device->ReleaseIdleMemory();
}

}  // namespace

std::jthread StartHousekeeper(State& state) {
  return std::jthread([&state](const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any never;
    std::unique_lock lock(mutex);
    std::int64_t last_activity = 0;
    std::int64_t quiet_rounds = 0;
    while (!never.wait_for(lock, stop, kPeriod, [&] { return stop.stop_requested(); })) {
      Tidy(state);
      const std::int64_t activity = Activity(state);
      quiet_rounds = std::exchange(last_activity, activity) == activity ? quiet_rounds + 1 : 0;
      // Small tensors and gRPC's buffers come from malloc, which we told to keep what is freed.
      if (quiet_rounds == kQuietRoundsBeforeTrim) malloc_trim(0);
    }
  });
}

}  // namespace tensoryard::server
