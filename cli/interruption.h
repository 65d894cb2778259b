#pragma once

// Ctrl-C and SIGTERM. They cancel the server's work, and give the command a moment to remove what
// it has half written, before they end the process.

#include <chrono>

#include "client/client.h"

namespace tensoryard::cli {

// Before any thread starts.
void CatchInterruptions();

// Cancels the session's work on an interruption, for as long as this lasts.
class CancelOnInterruption {
 public:
  explicit CancelOnInterruption(const client::Session& session);
  CancelOnInterruption(const CancelOnInterruption&) = delete;
  CancelOnInterruption& operator=(const CancelOnInterruption&) = delete;
  ~CancelOnInterruption();
};

// Waits this long, unless there is one.
absl::Status CheckNotInterrupted(std::chrono::duration<double> wait = {});

// Ends the process by its signal, so that a shell's loop stops too.
void DieIfInterrupted();

}  // namespace tensoryard::cli
