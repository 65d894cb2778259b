#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "server/access/gate.h"

namespace tensoryard::server {

// Creates the TensorService. Every method first passes the gate.
std::unique_ptr<grpc::Service> NewTensorService(const Gate& gate);

}  // namespace tensoryard::server
