// The C functions that open, close and wait for a session.

#include <cstdlib>

#include "client/c/boundary.h"
#include "client/c/handles.h"
#include "client/c/options.h"
#include "wire/transport.h"

namespace tensoryard::c_client {
namespace {

absl::StatusOr<std::string_view> AddressFrom(const char* address) {
  if (address == nullptr || *address == '\0') address = std::getenv("TENSORYARD_SERVER");
  if (address == nullptr || *address == '\0') return wire::kDefaultAddress;
  return TextFrom(address, "address");
}

client::ConnectOptions ConnectOptionsFrom(OptionReader& reader) {
  // A longer time would overflow the clock.
  constexpr std::chrono::duration<double> kLongest = std::chrono::years(100);
  client::ConnectOptions options;
  options.token = reader.Text("token").value_or("");
  options.tls_ca = reader.Text("tls_ca").value_or("");
  options.tls_cert = reader.Text("tls_cert").value_or("");
  options.tls_key = reader.Text("tls_key").value_or("");
  options.reconnect_timeout = std::chrono::ceil<std::chrono::milliseconds>(
      std::min(reader.Seconds("reconnect_timeout").value_or(options.reconnect_timeout), kLongest));
  options.restart_timeout = reader.Seconds("restart_timeout").value_or(options.restart_timeout);
  options.lease_seconds = reader.Count("lease", UINT32_MAX).value_or(options.lease_seconds);
  options.shared_memory = reader.Flag("shared_memory").value_or(options.shared_memory);
  options.tune_malloc = reader.Flag("tune_malloc").value_or(false);
  return options;
}

}  // namespace

extern "C" {

ty_status ty_connect(const char* address, const ty_option* options, ty_session** session) {
  return Guarded([&]() -> absl::Status {
    TY_RETURN_IF_ERROR(ResultsAt(session).status());
    TY_ASSIGN_OR_RETURN(const std::string_view where, AddressFrom(address));
    OptionReader reader(options);
    const client::ConnectOptions chosen = ConnectOptionsFrom(reader);
    const std::string device = reader.Text("device").value_or("");
    const bool checks_finite = reader.Flag("check_finite").value_or(false);
    TY_RETURN_IF_ERROR(reader.Finish());
    TY_ASSIGN_OR_RETURN(const auto opened, client::Session::Connect(std::string(where), chosen));
    if (!device.empty()) {
      // This shows a wrong device now, and not at the first read.
      TY_RETURN_IF_ERROR(opened.Put({.shape = {0}}, {}, device).status());
      TY_RETURN_IF_ERROR(opened.Sync());
    }
    if (checks_finite) TY_RETURN_IF_ERROR(opened.CheckFinite());
    *session = NewHandle(OpenSession{.session = opened, .device = device});
    return absl::OkStatus();
  });
}

void ty_close(ty_session* session) { Release(session); }

ty_status ty_sync(ty_session* session) {
  return Guarded([&]() -> absl::Status {
    TY_ASSIGN_OR_RETURN(const OpenSession open, Find(session));
    return open.session.Sync();
  });
}

ty_status ty_cancel(ty_session* session) {
  return Guarded([&]() -> absl::Status {
    TY_ASSIGN_OR_RETURN(const OpenSession open, Find(session));
    return open.session.Cancel();
  });
}

}  // extern "C"

}  // namespace tensoryard::c_client
