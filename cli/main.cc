#include <cerrno>
#include <cstdio>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/strings/str_cat.h"
#include "cli/backup/commands.h"
#include "cli/commands.h"
#include "cli/interruption.h"
#include "cli/usage.h"
#include "client/local_server.h"

namespace tensoryard::cli {
namespace {

// So that the work of a command that is killed stops soon.
constexpr std::uint32_t kLeaseSeconds = 2;

absl::Status RunAt(const std::string& address, const Invocation& invocation) {
  const client::ConnectOptions options = {
      .lease_seconds = kLeaseSeconds,
      .reconnect_timeout = std::chrono::seconds(invocation.local ? 0 : kLeaseSeconds),
      .tls_ca = invocation.tls_ca,
      .tls_cert = invocation.tls_cert,
      .tls_key = invocation.tls_key};
  if (invocation.command == Invocation::Command::kHealth) {
    TY_RETURN_IF_ERROR(client::CheckHealth(address, options));
    absl::PrintF("%s\n", invocation.json ? R"({"serving":true})" : "serving");
    return absl::OkStatus();
  }
  TY_ASSIGN_OR_RETURN(const client::Session session, client::Session::Connect(address, options));
  const CancelOnInterruption cancel(session);
  TY_RETURN_IF_ERROR(CheckNotInterrupted());
  if (invocation.check_finite) TY_RETURN_IF_ERROR(session.CheckFinite());
  if (invocation.command == Invocation::Command::kBackup)
    return RunBackup(invocation, session, address, options);
  if (invocation.command == Invocation::Command::kRestore) return RunRestore(invocation, session);
  return RunCommand(invocation, session, address);
}

absl::Status Execute(const Invocation& invocation) {
  TY_RETURN_IF_ERROR(CheckUsage(invocation));
  if (invocation.check_only) return CheckBackup(invocation);
  std::unique_ptr<client::LocalServer> local;
  if (invocation.local) {
    const std::string device = invocation.device.empty() ? "auto" : invocation.device;
    TY_ASSIGN_OR_RETURN(local, client::LocalServer::Start({"--device=" + device}));
  }
  const absl::Status status =
      RunAt(local != nullptr ? local->address() : invocation.server, invocation);
  if (status.message().starts_with("no server at")) {
    return absl::UnavailableError(
        absl::StrCat(status.message(), "; start one with tensoryard-server, or pass --local"));
  }
  TY_RETURN_IF_ERROR(status);
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "cannot write to standard output");
}

}  // namespace
}  // namespace tensoryard::cli

int main(int argc, char** argv) {
  namespace cli = tensoryard::cli;
  const cli::Invocation invocation = cli::ParseCommandLine(argc, argv);
  cli::CatchInterruptions();
  // gRPC's log would repeat our own messages.
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  const absl::Status status = cli::Execute(invocation);
  cli::DieIfInterrupted();
  if (status.ok()) return 0;
  absl::FPrintF(stderr, "tensoryard: %s\n", status.message());
  return cli::IsUsageError(status) ? cli::kUsageExit : cli::kFailureExit;
}
