#pragma once

// Ctrl-C and SIGTERM. They cancel the server's work, and give the command a moment to remove what
// it has half written, before they end the process.

#include <chrono>

#include "client/client.h"

namespace tensoryard::cli {

// Call this before any thread starts.
void CatchInterruptions();

// While this object exists, an interruption cancels the session's work.
class CancelOnInterruption {
 public:
  explicit CancelOnInterruption(const client::Session& session);
  CancelOnInterruption(const CancelOnInterruption&) = delete;
  CancelOnInterruption& operator=(const CancelOnInterruption&) = delete;
  ~CancelOnInterruption();
};

// Waits for `wait`, and fails as soon as there has been an interruption.
absl::Status CheckNotInterrupted(std::chrono::duration<double> wait = {});

// After an interruption, ends the process by the same signal, so that a shell's loop stops too.
void DieIfInterrupted();

}  // namespace tensoryard::cli
