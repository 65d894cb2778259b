#pragma once

#include <memory>
#include <vector>

#include "server/access/settings.h"
#include "server/flags.h"
#include "server/monitoring/metrics.h"

namespace tensoryard::server {

// Serves TensorService, health and reflection until it is destroyed.
class GrpcServer {
 public:
  // `metrics` may be null.
  static absl::StatusOr<std::unique_ptr<GrpcServer>> Start(const Settings& settings,
                                                           std::vector<ListenAddress> addresses,
                                                           const Flags& flags, Metrics* metrics);
  virtual ~GrpcServer() = default;

  // The addresses, with the ports that were picked for port 0.
  virtual const std::vector<ListenAddress>& addresses() const = 0;
  // Makes health checks fail from now on.
  virtual void ReportNotServing() = 0;
};

}  // namespace tensoryard::server
