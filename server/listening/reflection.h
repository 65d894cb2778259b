#pragma once

#include <grpcpp/generic/callback_generic_service.h>

#include "server/access/gate.h"

namespace tensoryard::server {

// Serves reflection, and refuses unknown methods. gRPC's own reflection cannot ask for a token.
class ReflectionService final : public grpc::CallbackGenericService {
 public:
  explicit ReflectionService(const Gate& gate) : gate_(gate) {}

 private:
  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override;

  const Gate& gate_;
};

}  // namespace tensoryard::server
