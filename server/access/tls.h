#pragma once

#include <grpcpp/security/credentials.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/security/tls_certificate_provider.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/status.h"
#include "server/flags.h"

namespace tensoryard::server {

// The daemon's certificate and the authorities that it trusts. Each new connection uses those that
// were loaded last, and an open one goes on as it is. Thread-safe.
class Certificates {
 public:
  explicit Certificates(TlsFiles files) : files_(std::move(files)) {}

  // Reads all the files, and takes all or none. For one thread at a time.
  absl::Status Load();
  // Whether the last Load refused a certificate as too early, and its time has now come. It is for
  // the thread that loads.
  bool HasBecomeValid() const;

  // These two are plain where there is no certificate, or no `peer_ca`. They come after a Load.
  std::shared_ptr<grpc::ServerCredentials> ForClients() const;
  std::shared_ptr<grpc::ChannelCredentials> ForPeers() const;

  // When the certificate in use expires, in seconds since 1970. Zero if there is none.
  std::int64_t expiry() const { return expiry_; }

 private:
  using Provider = grpc::experimental::InMemoryCertificateProvider;

  const TlsFiles files_;
  const std::shared_ptr<Provider> identity_ = std::make_shared<Provider>();
  const std::shared_ptr<Provider> client_authority_ = std::make_shared<Provider>();
  const std::shared_ptr<Provider> peer_authority_ = std::make_shared<Provider>();
  std::atomic<std::int64_t> expiry_ = 0;
  std::optional<std::int64_t> awaited_start_;
};

}  // namespace tensoryard::server
