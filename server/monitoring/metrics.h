#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "server/access/settings.h"
#include "server/listening/listen_address.h"

namespace tensoryard::server {

// Serves Prometheus metrics over HTTP. docs/operating.md lists them. Thread-safe.
class Metrics {
 public:
  // Before any session, since it makes itself the engine's observer.
  static absl::StatusOr<std::unique_ptr<Metrics>> Start(Daemon& daemon, const Settings& settings,
                                                        const ListenAddress& address);
  virtual ~Metrics() = default;

  // The address, with the port that was picked for port 0.
  virtual const ListenAddress& address() const = 0;
  virtual void CountCall(std::string_view method, absl::StatusCode code, Clock::duration time) = 0;
};

}  // namespace tensoryard::server
