// Usage: append_bench ADDRESS COUNT. Prints the seconds that one append of 256 KiB takes.

#include <chrono>
#include <iostream>
#include <vector>

#include "client/client.h"

namespace tensoryard::client {
namespace {

absl::Status TimeAppends(const std::string& address, int count) {
  using Clock = std::chrono::steady_clock;
  TY_ASSIGN_OR_RETURN(const Session session, Session::Connect(address));
  const std::vector<double> step(256 * 128, 1.0);
  Clock::time_point start;
  // The first half warms up.
  for (int i = -count; i < count; ++i) {
    if (i == 0) start = Clock::now();
    TY_ASSIGN_OR_RETURN(const Array row, session.Put(std::span(step), {1, 256, 128}));
    TY_RETURN_IF_ERROR(session.Append("history", row, /*keep_last=*/64).status());
  }
  std::cout << std::chrono::duration<double>(Clock::now() - start).count() / count << '\n';
  return session.Delete("history");
}

}  // namespace
}  // namespace tensoryard::client

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const absl::Status status = tensoryard::client::TimeAppends(argv[1], std::stoi(argv[2]));
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
