#include "server/tls.h"

#include <openssl/pem.h>

#include "engine/core/status.h"
#include "proto/transport.h"

namespace tensoryard::server {
namespace {

// gRPC would say only that it cannot listen.
template <typename T>
absl::StatusOr<std::shared_ptr<T>> ParsePem(const std::string& path, const std::string& text,
                                            T* (*read)(BIO*, T**, pem_password_cb*, void*),
                                            void (*destroy)(T*), std::string_view what) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> source(
      BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free);
  // The default would ask for a passphrase at the terminal.
  T* parsed = read(source.get(), nullptr, [](char*, int, int, void*) { return -1; }, nullptr);
  if (parsed == nullptr) return InvalidArgument("%s has no %s in PEM form", Quoted(path), what);
  return std::shared_ptr<T>(parsed, destroy);
}

absl::StatusOr<std::string> ReadAuthority(const std::string& path) {
  TY_ASSIGN_OR_RETURN(std::string text, wire::ReadCredentialFile(path));
  TY_RETURN_IF_ERROR(ParsePem(path, text, PEM_read_bio_X509, X509_free, "certificate").status());
  return text;
}

}  // namespace

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> CredentialsFrom(const TlsFiles& files) {
  if (files.certificate.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options;
  auto& [key_text, chain_text] = options.pem_key_cert_pairs.emplace_back();
  TY_ASSIGN_OR_RETURN(chain_text, wire::ReadCredentialFile(files.certificate));
  TY_ASSIGN_OR_RETURN(key_text, wire::ReadCredentialFile(files.key));
  TY_ASSIGN_OR_RETURN(
      const auto certificate,
      ParsePem(files.certificate, chain_text, PEM_read_bio_X509, X509_free, "certificate"));
  TY_ASSIGN_OR_RETURN(const auto key, ParsePem(files.key, key_text, PEM_read_bio_PrivateKey,
                                               EVP_PKEY_free, "unencrypted private key"));
  if (X509_check_private_key(certificate.get(), key.get()) != 1) {
    return InvalidArgument("%s is not the key of %s", Quoted(files.key), Quoted(files.certificate));
  }
  if (!files.client_ca.empty()) {
    TY_ASSIGN_OR_RETURN(options.pem_root_certs, ReadAuthority(files.client_ca));
    options.client_certificate_request = GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY;
  }
  return grpc::SslServerCredentials(options);
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> PeerCredentialsFrom(const Flags& flags) {
  if (flags.peer_ca.empty()) return grpc::InsecureChannelCredentials();
  grpc::SslCredentialsOptions options;
  TY_ASSIGN_OR_RETURN(options.pem_root_certs, ReadAuthority(flags.peer_ca));
  if (!flags.tls.certificate.empty()) {
    TY_ASSIGN_OR_RETURN(options.pem_cert_chain, wire::ReadCredentialFile(flags.tls.certificate));
    TY_ASSIGN_OR_RETURN(options.pem_private_key, wire::ReadCredentialFile(flags.tls.key));
  }
  return grpc::SslCredentials(options);
}

}  // namespace tensoryard::server
