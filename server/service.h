#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "server/gate.h"

namespace tensoryard::server {

// TensorService. Every method passes the gate first.
std::unique_ptr<grpc::Service> NewTensorService(const Gate& gate);

}  // namespace tensoryard::server
