#include "server/listening/tcp_acceptor.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <string_view>

namespace tensoryard::server {
namespace {

// After this, a client that has sent nothing is left to gRPC, which has its own timeout.
constexpr auto kLongestSilence = std::chrono::milliseconds(500);
constexpr int kPauseMilliseconds = 100;

std::uint32_t BigEndian(std::string_view bytes) {
  std::uint32_t value = 0;
  for (const char byte : bytes) value = (value << 8) | static_cast<std::uint8_t>(byte);
  return value;
}

// The window in the SETTINGS frame that opens an HTTP/2 connection, or zero, as it is under TLS.
std::uint32_t OfferedWindow(std::string_view opening) {
  constexpr std::string_view kPreface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
  constexpr std::size_t kFrameHeaderBytes = 9;
  constexpr std::size_t kSettingBytes = 6;
  constexpr std::uint32_t kInitialWindowSize = 4;
  if (!opening.starts_with(kPreface) || opening.size() < kPreface.size() + kFrameHeaderBytes)
    return 0;
  const std::string_view frame = opening.substr(kPreface.size());
  std::string_view settings = frame.substr(kFrameHeaderBytes, BigEndian(frame.substr(0, 3)));
  for (; settings.size() >= kSettingBytes; settings.remove_prefix(kSettingBytes)) {
    if (BigEndian(settings.substr(0, 2)) == kInitialWindowSize)
      return BigEndian(settings.substr(2, 4));
  }
  return 0;
}

wire::LinkLength LengthOfLink(int socket) {
  tcp_info info = {};
  socklen_t size = sizeof(info);
  getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size);
  std::array<char, 256> opening = {};
  const ssize_t count =
      std::max<ssize_t>(recv(socket, opening.data(), opening.size(), MSG_PEEK), 0);
  const bool is_long =
      std::chrono::microseconds(info.tcpi_rtt) >= wire::kLongRoundTrip ||
      OfferedWindow(std::string_view(opening.data(), count)) >= wire::kWideWindowBytes;
  return is_long ? wire::LinkLength::kLong : wire::LinkLength::kShort;
}

}  // namespace

TcpAcceptor::TcpAcceptor(std::vector<Descriptor> listeners, Serve serve)
    : listeners_(std::move(listeners)),
      serve_(std::move(serve)),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

TcpAcceptor::~TcpAcceptor() {
  thread_.request_stop();
  // This wakes the thread.
  for (const Descriptor& listener : listeners_) shutdown(listener.get(), SHUT_RDWR);
  thread_.join();
  for (const Silent& each : silent_) close(each.socket);
}

void TcpAcceptor::Run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::vector<pollfd> watched;
    watched.reserve(silent_.size() + listeners_.size());
    for (const Silent& each : silent_) watched.push_back({each.socket, POLLIN});
    for (const Descriptor& listener : listeners_) watched.push_back({listener.get(), POLLIN});
    poll(watched.data(), watched.size(), silent_.empty() ? -1 : kPauseMilliseconds);

    const Clock::time_point now = Clock::now();
    auto outcome = watched.begin();
    for (const Silent& each : std::exchange(silent_, {})) {
      if ((outcome++)->revents != 0 || now >= each.give_up) {
        serve_(each.socket, LengthOfLink(each.socket));
      } else {
        silent_.push_back(each);
      }
    }
    for (; outcome != watched.end(); ++outcome) {
      if (outcome->revents != 0) Accept(outcome->fd);
    }
  }
}

void TcpAcceptor::Accept(int listener) {
  const int socket = accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
  if (socket >= 0) {
    const int on = 1;
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
    silent_.push_back({socket, Clock::now() + kLongestSilence});
  } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
    // The connection stays in the backlog, so trying again at once would spin.
    std::this_thread::sleep_for(std::chrono::milliseconds(kPauseMilliseconds));
  }
}

}  // namespace tensoryard::server
