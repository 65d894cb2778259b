#pragma once

#include <atomic>
#include <cstdint>

#include "engine/runtime/engine.h"
#include "server/session_table.h"
#include "server/stall_watch.h"

namespace tensoryard::server {

// What every call shares.
struct State {
  State(Engine& engine, Clock::duration stall_timeout)
      : engine(engine), stall_timeout(stall_timeout), sessions(engine) {}

  Engine& engine;
  const Clock::duration stall_timeout;
  const Clock::time_point started = Clock::now();

  // Of tensors.
  std::atomic<std::int64_t> bytes_received = 0;
  std::atomic<std::int64_t> bytes_sent = 0;
  std::atomic<std::int64_t> bytes_shared = 0;
  std::atomic<int> windows = 0;

  SessionTable sessions;
  StallWatch stall_watch;
};

}  // namespace tensoryard::server
