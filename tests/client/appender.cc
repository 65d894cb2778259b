// Usage: appender ADDRESS NAME COUNT. Appends 0, 1, ... for a test that cuts its connections.

#include <iostream>

#include "client/ops.h"

namespace tensoryard::client {
namespace {

absl::Status AppendCounting(const std::string& address, std::string_view name, int count) {
  TY_ASSIGN_OR_RETURN(const Session session, Session::Connect(address));
  for (std::int64_t i = 0; i < count; ++i) {
    TY_ASSIGN_OR_RETURN(const Array row, session.Put(std::span(&i, 1), {1}));
    TY_RETURN_IF_ERROR(session.Append(name, row).status());
    TY_ASSIGN_OR_RETURN(const Array sum, Add(row, row));
    TY_ASSIGN_OR_RETURN(const HostArray twice, sum.Get());
    if (twice.as<std::int64_t>()[0] != 2 * i) return absl::DataLossError("a wrong reply came");
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace tensoryard::client

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const absl::Status status =
      tensoryard::client::AppendCounting(argv[1], argv[2], std::stoi(argv[3]));
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
