#include <cerrno>
#include <cstdio>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/strings/str_cat.h"
#include "cli/commands.h"
#include "client/local_server.h"
#include "formats/files.h"

namespace tensoryard::cli {
namespace {

// So that an interrupted command's work stops soon.
constexpr std::uint32_t kLeaseSeconds = 2;

absl::Status RunTraced(const Invocation& invocation, const client::Session& session,
                       const std::string& address) {
  TY_ASSIGN_OR_RETURN(const auto file, formats::OutputFile::Create(invocation.trace_file));
  TY_RETURN_IF_ERROR(session.StartProfile());
  TY_RETURN_IF_ERROR(RunCommand(invocation, session, address));
  TY_ASSIGN_OR_RETURN(const client::Profile profile, session.StopProfile());
  TY_RETURN_IF_ERROR(file->Write(profile.trace_json));
  return file->Commit();
}

absl::Status Execute(const Invocation& invocation) {
  TY_RETURN_IF_ERROR(CheckUsage(invocation));
  std::unique_ptr<client::LocalServer> local;
  if (invocation.local) {
    TY_ASSIGN_OR_RETURN(
        local, client::LocalServer::Start(
                   {"--device=" + (invocation.device.empty() ? "auto" : invocation.device)}));
  }
  const std::string& address = local != nullptr ? local->address() : invocation.server;
  const auto session = client::Session::Connect(
      address, {.lease_seconds = kLeaseSeconds,
                .reconnect_timeout = std::chrono::seconds(invocation.local ? 0 : kLeaseSeconds),
                .tls_ca = invocation.tls_ca,
                .tls_cert = invocation.tls_cert,
                .tls_key = invocation.tls_key});
  if (session.status().message().starts_with("no server at")) {
    return absl::UnavailableError(absl::StrCat(
        session.status().message(), "; start one with tensoryard-server, or pass --local"));
  }
  TY_RETURN_IF_ERROR(session.status());
  if (invocation.check_finite) TY_RETURN_IF_ERROR(session->CheckFinite());
  TY_RETURN_IF_ERROR(
      (invocation.trace_file.empty() ? RunCommand : RunTraced)(invocation, *session, address));
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "cannot write to standard output");
}

}  // namespace
}  // namespace tensoryard::cli

int main(int argc, char** argv) {
  namespace cli = tensoryard::cli;
  const cli::Invocation invocation = cli::ParseCommandLine(argc, argv);
  // gRPC's log would repeat our own messages.
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  const absl::Status status = cli::Execute(invocation);
  if (status.ok()) return 0;
  absl::FPrintF(stderr, "tensoryard: %s\n", status.message());
  return cli::IsUsageError(status) ? cli::kUsageExit : cli::kFailureExit;
}
