#pragma once

#include <grpcpp/security/server_credentials.h>

#include <memory>

#include "absl/status/statusor.h"
#include "server/flags.h"

namespace tensoryard::server {

// Plain ones where there is no certificate.
absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> CredentialsFrom(const TlsFiles& files);

}  // namespace tensoryard::server
