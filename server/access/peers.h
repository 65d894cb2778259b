#pragma once

#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/access/tls.h"
#include "tensoryard/v1/service.grpc.pb.h"

namespace tensoryard::server {

// The daemons that the operator has listed. This one connects to nothing else, and to those only
// when a client asks it to.
class Peers {
 public:
  Peers(const std::vector<ListenAddress>& addresses, const Certificates& certificates);

  absl::StatusOr<v1::TensorService::Stub*> Find(const std::string& address) const;

 private:
  std::map<std::string, std::unique_ptr<v1::TensorService::Stub>> stubs_;
};

}  // namespace tensoryard::server
