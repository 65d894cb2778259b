#pragma once

#include <memory>
#include <string>
#include <vector>

#include "server/listen_address.h"
#include "server/state.h"

namespace tensoryard::server {

// Serves TensorService, health and reflection until it is destroyed.
class GrpcServer {
 public:
  static absl::StatusOr<std::unique_ptr<GrpcServer>> Start(State& state,
                                                           std::vector<ListenAddress> addresses);
  virtual ~GrpcServer() = default;

  // With the ports that were picked for port 0.
  virtual const std::vector<ListenAddress>& addresses() const = 0;
};

}  // namespace tensoryard::server
