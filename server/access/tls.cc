#include "server/access/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <ctime>

#include "absl/cleanup/cleanup.h"
#include "engine/core/status.h"
#include "wire/transport.h"

namespace tensoryard::server {
namespace {

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

Owned<BIO> SourceOf(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_vfree};
}

// The default would ask for a passphrase at the terminal.
int NoPassphrase(char* /*to*/, int /*size*/, int /*is_writing*/, void* /*context*/) { return -1; }

// Gives the first, once all have parsed. gRPC would say only that it cannot listen, and would take
// a chain that was cut short.
absl::StatusOr<Owned<X509>> ParseCertificates(const std::string& path, const std::string& text) {
  const Owned<BIO> source = SourceOf(text);
  const auto next = [&] {
    return Owned<X509>(PEM_read_bio_X509(source.get(), nullptr, NoPassphrase, nullptr), X509_free);
  };
  Owned<X509> first = next();
  if (first == nullptr) return InvalidArgument("%s has no certificate in PEM form", Quoted(path));
  while (next() != nullptr) {
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE) return first;
  return InvalidArgument("%s has a certificate that is damaged or cut short", Quoted(path));
}

// Empty for an empty path.
absl::StatusOr<std::string> ReadAuthority(const std::string& path) {
  if (path.empty()) return "";
  TY_ASSIGN_OR_RETURN(std::string text, wire::ReadCredentialFile(path));
  TY_RETURN_IF_ERROR(ParseCertificates(path, text).status());
  return text;
}

struct Identity {
  std::string chain;
  std::string key;
  std::int64_t start = 0;
  std::int64_t expiry = 0;
};

std::int64_t SecondsOf(const ASN1_TIME* time) {
  std::tm fields = {};
  ASN1_TIME_to_tm(time, &fields);
  return timegm(&fields);
}

absl::StatusOr<Identity> ReadIdentity(const TlsFiles& files) {
  Identity identity;
  if (files.certificate.empty()) return identity;
  TY_ASSIGN_OR_RETURN(identity.chain, wire::ReadCredentialFile(files.certificate));
  TY_ASSIGN_OR_RETURN(identity.key, wire::ReadCredentialFile(files.key));
  TY_ASSIGN_OR_RETURN(const Owned<X509> leaf, ParseCertificates(files.certificate, identity.chain));
  const Owned<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(SourceOf(identity.key).get(), nullptr, NoPassphrase, nullptr),
      EVP_PKEY_free);
  if (key == nullptr)
    return InvalidArgument("%s has no unencrypted private key in PEM form", Quoted(files.key));
  if (X509_check_private_key(leaf.get(), key.get()) != 1) {
    return InvalidArgument("%s is not the key of %s", Quoted(files.key), Quoted(files.certificate));
  }
  // gRPC would find this out too late, and then refuse every connection.
  const Owned<SSL_CTX> trial(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  if (SSL_CTX_use_cert_and_key(trial.get(), leaf.get(), key.get(), nullptr, 1) != 1) {
    return InvalidArgument("OpenSSL will not use %s: %s", Quoted(files.certificate),
                           ERR_reason_error_string(ERR_peek_last_error()));
  }
  identity.start = SecondsOf(X509_get0_notBefore(leaf.get()));
  identity.expiry = SecondsOf(X509_get0_notAfter(leaf.get()));
  return identity;
}

}  // namespace

absl::Status Certificates::Load() {
  // Errors that stay in this thread's queue would be taken for a later call's.
  const absl::Cleanup forget_errors = [] { ERR_clear_error(); };
  awaited_start_.reset();
  TY_ASSIGN_OR_RETURN(const Identity identity, ReadIdentity(files_));
  TY_ASSIGN_OR_RETURN(const std::string client_authority, ReadAuthority(files_.client_ca));
  TY_ASSIGN_OR_RETURN(const std::string peer_authority, ReadAuthority(files_.peer_ca));
  // A certificate that works is never given up for one that does not.
  if (const std::time_t now = std::time(nullptr); expiry_ >= now) {
    if (identity.expiry < now) return InvalidArgument("%s has expired", Quoted(files_.certificate));
    if (identity.start > now) {
      awaited_start_ = identity.start;
      return InvalidArgument("%s is not valid for another %d seconds, and will be taken then",
                             Quoted(files_.certificate), identity.start - now);
    }
  }

  if (!identity.chain.empty()) {
    TY_RETURN_IF_ERROR(identity_->UpdateIdentityKeyCertPair(
        std::vector<grpc::experimental::IdentityKeyOrSignerCertPair>{
            {identity.key, identity.chain}}));
  }
  if (!client_authority.empty())
    TY_RETURN_IF_ERROR(client_authority_->UpdateRoot(client_authority));
  if (!peer_authority.empty()) TY_RETURN_IF_ERROR(peer_authority_->UpdateRoot(peer_authority));
  expiry_ = identity.expiry;
  return absl::OkStatus();
}

bool Certificates::HasBecomeValid() const {
  return awaited_start_ && *awaited_start_ <= std::time(nullptr);
}

std::shared_ptr<grpc::ServerCredentials> Certificates::ForClients() const {
  if (files_.certificate.empty()) return grpc::InsecureServerCredentials();
  // This fails only for a null provider.
  auto options = *grpc::experimental::TlsServerCredentialsOptions::Create(identity_);
  if (!files_.client_ca.empty()) {
    options.set_root_certificate_provider(client_authority_);
    options.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
    // Some clients pick their certificate by this list.
    options.set_send_client_ca_list(true);
  }
  return grpc::experimental::TlsServerCredentials(options);
}

std::shared_ptr<grpc::ChannelCredentials> Certificates::ForPeers() const {
  if (files_.peer_ca.empty()) return grpc::InsecureChannelCredentials();
  grpc::experimental::TlsChannelCredentialsOptions options;
  options.set_root_certificate_provider(peer_authority_);
  if (!files_.certificate.empty()) options.set_identity_certificate_provider(identity_);
  return grpc::experimental::TlsCredentials(options);
}

}  // namespace tensoryard::server
