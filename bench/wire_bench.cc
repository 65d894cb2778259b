// The C++ client against a raw TCP socket, both on loopback. Given the address of a daemon behind a
// long link, it times only the transfers to and from that.

#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>
#include <thread>

#include "bench/measure.h"
#include "client/local_server.h"
#include "client/ops.h"

namespace tensoryard::bench {
namespace {

constexpr int kRounds = 9;
constexpr std::int64_t kCount = 128 * kMiB;

// The two ends of a connection to ourselves.
std::pair<Descriptor, Descriptor> ConnectedPair() {
  const Descriptor listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  Descriptor near(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t length = sizeof(address);
  if (bind(listener.get(), generic, length) != 0 || listen(listener.get(), 1) != 0 ||
      getsockname(listener.get(), generic, &length) != 0 ||
      connect(near.get(), generic, length) != 0) {
    Must(absl::ErrnoToStatus(errno, "loopback"));
  }
  return {std::move(near), Descriptor(accept(listener.get(), nullptr, nullptr))};
}

template <typename Move>
void MoveAll(std::span<std::byte> bytes, Move move) {
  while (!bytes.empty()) {
    const ssize_t moved = move(bytes.data(), bytes.size());
    if (moved <= 0) Must(absl::ErrnoToStatus(errno, "loopback"));
    bytes = bytes.subspan(moved);
  }
}

void Bulk(const client::Session& session) {
  const HostArray source = Must(HostArray::Allocate({.dtype = DType::kFloat32, .shape = {kCount}}));
  const HostArray target = Must(HostArray::Allocate(source.type));
  std::ranges::fill(source.as<float>(), 1.5F);
  const auto ends = ConnectedPair();
  const auto raw = [&] {
    const std::jthread sender([&] {
      MoveAll(source.bytes(),
              [&](auto* data, auto size) { return send(ends.first.get(), data, size, 0); });
    });
    MoveAll(target.bytes(),
            [&](auto* data, auto size) { return recv(ends.second.get(), data, size, 0); });
  };
  const client::Array resident = Must(session.Put(source));
  const std::vector<double> seconds = Interleaved(
      kRounds,
      {raw, [&] { Must(session.Put(source)); }, [&] { Must(resident.GetInto(target.bytes())); }});
  Report("C++ upload, TCP, 512 MiB", seconds[1], "raw socket", seconds[0], 0.8);
  Report("C++ download, TCP, 512 MiB", seconds[2], "raw socket", seconds[0], 0.65);
}

void BulkOverLongLink(const client::Session& session) {
  const HostArray array = Must(HostArray::Allocate({.dtype = DType::kFloat32, .shape = {kCount}}));
  std::ranges::fill(array.as<float>(), 1.5F);
  const client::Array resident = Must(session.Put(array));
  const std::vector<double> seconds = Interleaved(
      5, {[&] { Must(session.Put(array)); }, [&] { Must(resident.GetInto(array.bytes())); }});
  Report("C++ upload, 20 ms link, 512 MiB", seconds[0], "500 MiB/s", 512.0 / 500, 1);
  Report("C++ download, 20 ms link, 512 MiB", seconds[1], "500 MiB/s", 512.0 / 500, 1);
}

void SmallOps(const client::Session& session) {
  constexpr int kOps = 300'000;
  const std::vector<float> ones(16, 1);
  const client::Array one = Must(session.Put(std::span(ones), {16}));
  const auto chain = [&] {
    client::Array sum = one;
    for (int i = 0; i < kOps; ++i) sum = Must(client::Add(sum, one));
    if (Must(sum.Get()).as<float>()[0] != kOps + 1) Must(absl::InternalError("wrong sum"));
  };
  Report("C++, 300,000 dependent additions", Interleaved(5, {chain})[0], "one second", 1, 1);
}

}  // namespace
}  // namespace tensoryard::bench

int main(int argc, char** argv) {
  using tensoryard::bench::Must;
  namespace client = tensoryard::client;
  if (argc > 1) {
    tensoryard::bench::BulkOverLongLink(Must(client::Session::Connect(argv[1])));
    return 0;
  }
  const auto server = Must(client::LocalServer::Start({"--listen=127.0.0.1:0", "--device=cpu"}));
  const client::Session session = Must(client::Session::Connect(server->address()));
  tensoryard::bench::Bulk(session);
  tensoryard::bench::SmallOps(session);
}
