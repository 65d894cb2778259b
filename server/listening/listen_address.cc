#include "server/listening/listen_address.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <memory>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "engine/core/descriptor.h"
#include "engine/core/status.h"

namespace tensoryard::server {
namespace {

constexpr std::string_view kInUse =
    "the address is already in use; stop what is using it, or pick another";

using Resolved = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

absl::StatusOr<Resolved> Resolve(std::string_view host, int port) {
  if (absl::ConsumePrefix(&host, "[")) absl::ConsumeSuffix(&host, "]");
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int error =
      getaddrinfo(std::string(host).c_str(), absl::StrCat(port).c_str(), &hints, &found);
  if (error != 0)
    return InvalidArgument("cannot resolve %s: %s", Quoted(host), gai_strerror(error));
  return Resolved(found, freeaddrinfo);
}

bool IsLoopback(const addrinfo& entry) {
  if (entry.ai_family == AF_INET6) {
    return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6*>(entry.ai_addr)->sin6_addr);
  }
  return ntohl(reinterpret_cast<const sockaddr_in*>(entry.ai_addr)->sin_addr.s_addr) >> 24 == 127;
}

// In network order. Both families have it in the same place.
in_port_t& PortOf(sockaddr_storage& address) {
  return reinterpret_cast<sockaddr_in&>(address).sin_port;
}

// Invalid if it fails, and errno then says why.
Descriptor ListeningSocket(sockaddr_storage address) {
  Descriptor listener(socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!listener.valid()) return listener;
  const int on = 1;
  const int off = 0;
  setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  if (address.ss_family == AF_INET6)
    setsockopt(listener.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off));
  const bool listens =
      bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0 &&
      listen(listener.get(), SOMAXCONN) == 0;
  return listens ? std::move(listener) : Descriptor();
}

// Either wildcard means every address of both families, or of IPv4 where there is no IPv6.
Descriptor ListenOn(const addrinfo& entry, int port) {
  sockaddr_storage address = {};
  std::memcpy(&address, entry.ai_addr, entry.ai_addrlen);
  PortOf(address) = htons(port);
  const bool is_wildcard =
      entry.ai_family == AF_INET6
          ? IN6_IS_ADDR_UNSPECIFIED(
                &reinterpret_cast<const sockaddr_in6*>(entry.ai_addr)->sin6_addr)
          : reinterpret_cast<const sockaddr_in*>(entry.ai_addr)->sin_addr.s_addr == INADDR_ANY;
  if (!is_wildcard) return ListeningSocket(address);
  address = {.ss_family = AF_INET6};
  PortOf(address) = htons(port);
  if (Descriptor both = ListeningSocket(address); both.valid() || errno == EADDRINUSE) return both;
  address.ss_family = AF_INET;
  return ListeningSocket(address);
}

}  // namespace

absl::StatusOr<ListenAddress> ListenAddress::Parse(std::string_view text) {
  ListenAddress address;
  if (std::string_view path = text; absl::ConsumePrefix(&path, "unix:")) {
    absl::ConsumePrefix(&path, "//");
    if (path.empty() || path.size() >= sizeof(sockaddr_un::sun_path)) {
      return InvalidArgument("a Unix socket's path takes 1 to %d bytes, got %s",
                             sizeof(sockaddr_un::sun_path) - 1, Quoted(path));
    }
    address.unix_path_ = path;
    return address;
  }
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || colon == 0 ||
      !absl::SimpleAtoi(text.substr(colon + 1), &address.port_) || address.port_ < 0 ||
      address.port_ > 65535) {
    return InvalidArgument("%s is not HOST:PORT or unix:PATH", Quoted(text));
  }
  address.host_ = text.substr(0, colon);
  return address;
}

std::string ListenAddress::ToString() const {
  return unix_path_.empty() ? absl::StrCat(host_, ":", port_) : absl::StrCat("unix:", unix_path_);
}

absl::StatusOr<bool> ListenAddress::IsLocal() const {
  if (!unix_path_.empty()) return true;
  TY_ASSIGN_OR_RETURN(const Resolved resolved, Resolve(host_, port_));
  for (const addrinfo* entry = resolved.get(); entry != nullptr; entry = entry->ai_next) {
    if (!IsLoopback(*entry)) return false;
  }
  return true;
}

absl::Status ListenAddress::CannotListen(std::string_view why) const {
  return absl::UnavailableError(absl::StrCat("cannot listen on ", ToString(), ": ", why));
}

absl::StatusOr<std::vector<Descriptor>> ListenAddress::Listen() {
  TY_ASSIGN_OR_RETURN(const Resolved resolved, Resolve(host_, port_));
  std::vector<Descriptor> listeners;
  std::set<std::string_view> tried;
  int error = 0;
  for (const addrinfo* entry = resolved.get(); entry != nullptr; entry = entry->ai_next) {
    if (!tried.emplace(reinterpret_cast<const char*>(entry->ai_addr), entry->ai_addrlen).second)
      continue;
    Descriptor listener = ListenOn(*entry, port_);
    error = listener.valid() ? 0 : errno;
    if (error == EADDRINUSE) return CannotListen(kInUse);
    if (error != 0) continue;
    sockaddr_storage bound = {};
    socklen_t size = sizeof(bound);
    getsockname(listener.get(), reinterpret_cast<sockaddr*>(&bound), &size);
    port_ = ntohs(PortOf(bound));
    listeners.push_back(std::move(listener));
  }
  if (listeners.empty()) return CannotListen(std::strerror(error));
  return listeners;
}

absl::Status ListenAddress::SetMode(unsigned mode) const {
  if (!is_unix() || chmod(unix_path_.c_str(), mode) == 0) return absl::OkStatus();
  return CannotListen(std::strerror(errno));
}

absl::Status ListenAddress::CheckFree() const {
  return is_unix() ? CheckPathFree() : ListenAddress(*this).Listen().status();
}

absl::Status ListenAddress::CheckPathFree() const {
  sockaddr_un address = {.sun_family = AF_UNIX};
  unix_path_.copy(address.sun_path, unix_path_.size());
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  const Descriptor probe(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  std::error_code ignored;
  if (std::filesystem::is_socket(unix_path_, ignored)) {
    // One that refuses connections was left behind by a daemon that died.
    const bool stale = connect(probe.get(), generic, sizeof(address)) != 0 && errno == ECONNREFUSED;
    return stale ? absl::OkStatus() : CannotListen(kInUse);
  }
  if (bind(probe.get(), generic, sizeof(address)) == 0) return absl::OkStatus();
  return CannotListen(errno == EADDRINUSE ? "a file is in the way" : std::strerror(errno));
}

}  // namespace tensoryard::server
