#include "client/link.h"

#include <google/protobuf/wrappers.pb.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <algorithm>
#include <cstdlib>
#include <future>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace tensoryard::client {
namespace {

void DefaultFromEnvironment(std::string& setting, const char* variable) {
  if (const char* value = std::getenv(variable); setting.empty() && value != nullptr)
    setting = value;
}

absl::StatusOr<std::string> ReadPem(const std::string& path) {
  if (path.empty()) return "";
  TY_ASSIGN_OR_RETURN(std::string text, wire::ReadCredentialFile(path));
  if (!absl::StrContains(text, "-----BEGIN "))
    return InvalidArgument("%s is not a PEM file", Quoted(path));
  return text;
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> CredentialsFor(
    const std::string& address, const ConnectOptions& options) {
  if (address.starts_with("unix:") ||
      (options.tls_ca + options.tls_cert + options.tls_key).empty()) {
    return grpc::InsecureChannelCredentials();
  }
  if (options.tls_cert.empty() != options.tls_key.empty()) {
    return InvalidArgument("a client certificate and its key come together");
  }
  grpc::SslCredentialsOptions tls;
  // With no file, gRPC takes the authorities that the system has installed.
  std::string authorities = options.tls_ca == "system" ? "" : options.tls_ca;
  DefaultFromEnvironment(authorities, "SSL_CERT_FILE");
  TY_ASSIGN_OR_RETURN(tls.pem_root_certs, ReadPem(authorities));
  TY_ASSIGN_OR_RETURN(tls.pem_cert_chain, ReadPem(options.tls_cert));
  TY_ASSIGN_OR_RETURN(tls.pem_private_key, ReadPem(options.tls_key));
  return grpc::SslCredentials(tls);
}

std::string_view AfterLast(std::string_view text, std::string_view marker) {
  const std::size_t at = text.rfind(marker);
  return at == std::string_view::npos ? text : text.substr(at + marker.size());
}

}  // namespace

CallContext::CallContext(const Link& link) {
  if (!link.options_.token.empty()) AddMetadata("authorization", "Bearer " + link.options_.token);
}

absl::StatusOr<std::unique_ptr<Link>> Link::Open(const std::string& address,
                                                 ConnectOptions options) {
  DefaultFromEnvironment(options.token, "TENSORYARD_TOKEN");
  DefaultFromEnvironment(options.tls_ca, "TENSORYARD_TLS_CA");
  DefaultFromEnvironment(options.tls_cert, "TENSORYARD_TLS_CERT");
  DefaultFromEnvironment(options.tls_key, "TENSORYARD_TLS_KEY");
  absl::StripAsciiWhitespace(&options.token);
  // gRPC would abort, and print it.
  if (!std::ranges::all_of(options.token, absl::ascii_isprint)) {
    return InvalidArgument("a token takes only printable ASCII characters");
  }
  auto link = std::make_unique<Link>();
  TY_ASSIGN_OR_RETURN(link->credentials_, CredentialsFor(address, options));
  link->address_ = address;
  link->options_ = std::move(options);
  link->channel_ = link->NewChannel(wire::LinkLength::kShort);
  link->stub_ = v1::TensorService::NewStub(link->channel_);
  return link;
}

std::shared_ptr<grpc::Channel> Link::NewChannel(wire::LinkLength length) const {
  grpc::ChannelArguments arguments;
  for (const auto& [name, value] : wire::CallerSettings(length)) arguments.SetInt(name, value);
  return grpc::CreateCustomChannel(address_, credentials_, arguments);
}

absl::StatusOr<std::unique_ptr<Stub>> Link::OpenWideStub() const {
  // A busy machine delays some calls, but only a long link delays them all.
  constexpr int kTries = 3;
  Clock::time_point asked;
  v1::GetStatsResponse first;
  for (int i = 0; i < kTries; ++i) {
    asked = Clock::now();
    TY_ASSIGN_OR_RETURN(first, Ask(&Stub::GetStats, {}));
    if (Clock::now() - asked < wire::kLongRoundTrip) return nullptr;
  }
  auto wide = v1::TensorService::NewStub(NewChannel(wire::LinkLength::kLong));
  const auto second = AskThrough(*wide, &Stub::GetStats, {});
  if (!second.ok()) return nullptr;
  // A load balancer may have picked another server, whose age gives it away.
  const std::chrono::duration<double> aged(second->uptime_seconds() - first.uptime_seconds());
  if (aged.count() < 0 || aged > Clock::now() - asked) return nullptr;
  return wide;
}

Stub& Link::StubForTransfer(std::int64_t bytes) {
  constexpr std::int64_t kWorthMeasuring = 16 * kMiB;
  const MutexLock lock(wide_mutex_);
  if (!wide_stub_.ok() && bytes >= kWorthMeasuring) wide_stub_ = OpenWideStub();
  return wide_stub_.ok() && *wide_stub_ != nullptr ? **wide_stub_ : *stub_;
}

std::jthread Link::KeepProdding(Stub& through) const {
  return std::jthread([this, &through](const std::stop_token& stop) {
    constexpr std::chrono::milliseconds kLongestPause(1000);
    auto pause = options_.tls_ca.empty() ? kLongestPause : std::chrono::milliseconds(5);
    std::promise<void> stopping;
    const std::future<void> stopped = stopping.get_future();
    const std::stop_callback wake(stop, [&] { stopping.set_value(); });
    while (stopped.wait_for(pause) == std::future_status::timeout) {
      AskThrough(through, &Stub::GetServerInfo, {}).IgnoreError();
      pause = std::min(2 * pause, kLongestPause);
    }
  });
}

absl::Status Link::CheckHealth() const {
  // The health service's messages, on the wire, are an empty one and a number. Linking their own
  // descriptions would clash with a program that also does.
  using Number = google::protobuf::Int32Value;
  constexpr int kServing = 1;
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(10));
  const Number request;
  Number response;
  std::promise<grpc::Status> finished;
  std::future<grpc::Status> outcome = finished.get_future();
  grpc::TemplatedGenericStub<Number, Number>(channel_).UnaryCall(
      &context, "/grpc.health.v1.Health/Check", {}, &request, &response,
      [finished = std::make_shared<std::promise<grpc::Status>>(std::move(finished))](
          grpc::Status status) { finished->set_value(std::move(status)); });
  if (const absl::Status status = FromGrpc(outcome.get(), context); !status.ok())
    return Unreachable(status);
  return response.value() == kServing ? absl::OkStatus()
                                      : absl::UnavailableError("the server is shutting down");
}

absl::Status Link::Await(const v1::AwaitTensorsRequest& request,
                         std::chrono::duration<double> timeout) {
  CallContext context(*this);
  context.set_deadline(
      std::chrono::system_clock::now() +
      std::chrono::ceil<std::chrono::microseconds>(
          std::min<std::chrono::duration<double>>(timeout, std::chrono::hours(1))));
  MutexLock lock(waits_mutex_);
  waits_.insert(&context);
  lock.unlock();
  v1::AwaitTensorsResponse response;
  absl::Status status = FromGrpc(stub_->AwaitTensors(&context, request, &response), context);
  lock.lock();
  waits_.erase(&context);
  if (absl::IsDeadlineExceeded(status) || IsBrokenConnection(status)) return absl::OkStatus();
  if (!absl::IsCancelled(status)) return status;
  return WithKind(absl::CancelledError("the wait was cancelled"), ErrorKind::kCancelled);
}

void Link::CancelWaits() {
  const MutexLock lock(waits_mutex_);
  for (grpc::ClientContext* context : waits_) context->TryCancel();
}

absl::Status Link::Unreachable(const absl::Status& cause) const {
  const std::string_view detail =
      AfterLast(AfterLast(cause.message(), "last error: "), address_ + ": ");
  if (absl::IsDeadlineExceeded(cause) || absl::StrContains(detail, "Failed to connect") ||
      absl::StrContains(detail, "connect failed")) {
    return absl::UnavailableError(
        absl::StrFormat("no server at %s (%s)", address_, AfterLast(detail, ": ")));
  }
  return absl::UnavailableError(absl::StrFormat("cannot connect to %s (%s); %s", address_, detail,
                                                options_.tls_ca.empty()
                                                    ? "if it uses TLS, set TENSORYARD_TLS_CA"
                                                    : "check the certificates"));
}

}  // namespace tensoryard::client
