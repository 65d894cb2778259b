#pragma once

#include <grpcpp/security/credentials.h>
#include <grpcpp/security/server_credentials.h>

#include <memory>

#include "absl/status/statusor.h"
#include "server/flags.h"

namespace tensoryard::server {

// Plain ones where there is no certificate.
absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> CredentialsFrom(const TlsFiles& files);

// For calling other daemons. Plain ones where there is no `peer_ca`.
absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> PeerCredentialsFrom(const Flags& flags);

}  // namespace tensoryard::server
