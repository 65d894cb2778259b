#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/core/descriptor.h"

namespace tensoryard::server {

// HOST:PORT or unix:PATH.
class ListenAddress {
 public:
  static absl::StatusOr<ListenAddress> Parse(std::string_view text);

  std::string ToString() const;
  bool is_unix() const { return !unix_path_.empty(); }
  void set_port(int port) { port_ = port; }

  // Whether only this machine can connect.
  absl::StatusOr<bool> IsLocal() const;

  // Fails with the reason if listening would fail. gRPC itself reports that obscurely, and would
  // take a Unix socket's path from a daemon that is using it.
  absl::Status CheckFree() const;

  // For HOST:PORT, returns a non-blocking socket that listens on each of the host's usable
  // addresses. Port 0 is replaced by the one that was picked.
  absl::StatusOr<std::vector<Descriptor>> Listen();

  // For a Unix socket that exists, sets its file's permissions. It does nothing for HOST:PORT.
  absl::Status SetMode(unsigned mode) const;

 private:
  absl::Status CannotListen(std::string_view why) const;
  absl::Status CheckPathFree() const;

  std::string unix_path_;
  std::string host_;
  int port_ = 0;
};

}  // namespace tensoryard::server
