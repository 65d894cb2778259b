#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/core/descriptor.h"

namespace tensoryard::client {

// A private daemon, which stops when this object is destroyed or this process dies.
class LocalServer {
 public:
  // Runs the tensoryard-server that lies beside this program, or else the one on PATH. Without a
  // --listen among `flags`, it listens on a private Unix socket.
  static absl::StatusOr<std::unique_ptr<LocalServer>> Start(std::vector<std::string> flags = {});

  LocalServer(pid_t pid, Descriptor lifeline) : pid_(pid), lifeline_(std::move(lifeline)) {}
  LocalServer(const LocalServer&) = delete;
  LocalServer& operator=(const LocalServer&) = delete;
  ~LocalServer();

  const std::string& address() const { return address_; }

 private:
  const pid_t pid_;
  const pid_t owner_ = getpid();
  // A pipe to the daemon's standard input. The daemon stops when the pipe closes.
  const Descriptor lifeline_;
  std::string address_;
};

}  // namespace tensoryard::client
