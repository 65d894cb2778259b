#include "wire/window.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "engine/core/status.h"
#include "wire/transport.h"

namespace tensoryard::wire {
namespace {

constexpr std::size_t kSecretBytes = 16;

absl::Status Unavailable(std::string_view doing) {
  return FailedPrecondition("shared memory is not available: %s: %s", doing, std::strerror(errno));
}

// After a send or a receive that moved nothing.
absl::Status Interrupted(ssize_t result) {
  if (result < 0 && errno == EAGAIN) return absl::DeadlineExceededError("the transfer stalled");
  return absl::AbortedError("the transfer broke off before its last byte");
}

// The fixed prefix keeps a client from aiming the daemon at any other socket.
struct MailboxAddress {
  explicit MailboxAddress(std::string_view mailbox) {
    const std::string name = absl::StrCat("tensoryard-window-", absl::BytesToHexString(mailbox));
    name.copy(address.sun_path + 1, name.size());
    length = offsetof(sockaddr_un, sun_path) + 1 + name.size();
  }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address = {.sun_family = AF_UNIX};
  socklen_t length;
};

// The daemon's first message, which carries the window's descriptor.
struct Greeting {
  struct {
    std::array<char, kSecretBytes> proof;
    Window::Geometry geometry;
  } text{};
  iovec body = {.iov_base = &text, .iov_len = sizeof(text)};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message = {.msg_iov = &body,
                    .msg_iovlen = 1,
                    .msg_control = control.data(),
                    .msg_controllen = CMSG_LEN(sizeof(int))};
};

// Zero waits for ever.
void SetTimeout(const Descriptor& socket, std::chrono::nanoseconds timeout) {
  const std::int64_t micros = timeout / std::chrono::microseconds(1);
  const timeval limit = {.tv_sec = micros / 1'000'000, .tv_usec = micros % 1'000'000};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(socket.get(), SOL_SOCKET, option, &limit, sizeof(limit));
}

absl::StatusOr<std::unique_ptr<Window>> Map(Descriptor socket, const Descriptor& file,
                                            Window::Geometry geometry) {
  void* data = mmap(nullptr, geometry.bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (data == MAP_FAILED) return Unavailable("mmap");
  return std::make_unique<Window>(std::move(socket), static_cast<std::byte*>(data), geometry);
}

template <typename T>
ssize_t Tell(const Descriptor& socket, T value) {
  return TEMP_FAILURE_RETRY(send(socket.get(), &value, sizeof(value), MSG_NOSIGNAL));
}

template <typename T>
ssize_t Hear(const Descriptor& socket, T& value) {
  return TEMP_FAILURE_RETRY(recv(socket.get(), &value, sizeof(value), 0));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Window>> Window::Offer(std::string_view mailbox,
                                                      std::string_view proof,
                                                      std::chrono::nanoseconds stall_timeout) {
  if (mailbox.size() != kSecretBytes || proof.size() != kSecretBytes) {
    return InvalidArgument("a mailbox's name and proof take %d bytes each, got %d and %d",
                           kSecretBytes, mailbox.size(), proof.size());
  }
  // Not blocking, in case the mailbox's backlog is full.
  Descriptor link(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const MailboxAddress to(mailbox);
  if (connect(link.get(), to.get(), to.length) != 0)
    return Unavailable("reaching the client's mailbox");

  // Unsealed, a client could shrink the file and make our next access fault.
  const Descriptor file(memfd_create("tensoryard-window", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file.valid() || ftruncate(file.get(), kOffered.bytes()) != 0 ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return Unavailable("memfd");
  }
  TY_ASSIGN_OR_RETURN(std::unique_ptr<Window> window, Map(std::move(link), file, kOffered));

  Greeting greeting;
  std::ranges::copy(proof, greeting.text.proof.begin());
  greeting.text.geometry = kOffered;
  cmsghdr* rights = CMSG_FIRSTHDR(&greeting.message);
  *rights = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  const int fd = file.get();
  std::memcpy(CMSG_DATA(rights), &fd, sizeof(fd));
  const Descriptor& connected = window->socket_;
  if (sendmsg(connected.get(), &greeting.message, MSG_NOSIGNAL) < 0) return Unavailable("sendmsg");
  fcntl(connected.get(), F_SETFL, 0);
  SetTimeout(connected, stall_timeout);
  return window;
}

Window::~Window() { munmap(data_, geometry_.bytes()); }

void Window::Break() const { shutdown(socket_.get(), SHUT_RDWR); }

absl::Status Window::Send(
    std::int64_t bytes,
    absl::FunctionRef<absl::Status(std::int64_t, std::span<std::byte>)> fill) const {
  const std::int64_t pieces = CeilDiv(bytes, geometry_.slot_bytes);
  char freed = 0;
  for (std::int64_t piece = 0; piece < pieces; ++piece) {
    if (const ssize_t heard = piece < geometry_.slots ? 1 : Hear(socket_, freed); heard <= 0) {
      return Interrupted(heard);
    }
    const std::int64_t offset = piece * geometry_.slot_bytes;
    const auto length =
        static_cast<std::uint32_t>(std::min<std::int64_t>(geometry_.slot_bytes, bytes - offset));
    TY_RETURN_IF_ERROR(fill(offset, {Slot(piece), length}));
    if (const ssize_t told = Tell(socket_, length); told <= 0) return Interrupted(told);
  }
  // Closing with answers unread would reset the connection under the receiver.
  shutdown(socket_.get(), SHUT_WR);
  for (std::int64_t left = std::min<std::int64_t>(pieces, geometry_.slots); left > 0; --left) {
    if (const ssize_t heard = Hear(socket_, freed); heard <= 0) return Interrupted(heard);
  }
  return absl::OkStatus();
}

absl::Status Window::Receive(
    absl::FunctionRef<absl::Status(std::span<const std::byte>)> sink) const {
  for (std::int64_t piece = 0;; ++piece) {
    std::uint32_t length = 0;
    const ssize_t heard = Hear(socket_, length);
    if (heard <= 0) return heard == 0 ? absl::OkStatus() : Interrupted(heard);
    if (length == 0 || length > geometry_.slot_bytes) {
      return InvalidArgument("a slot holds 1 to %d bytes, got %d", geometry_.slot_bytes, length);
    }
    TY_RETURN_IF_ERROR(sink({Slot(piece), length}));
    if (const ssize_t told = Tell(socket_, '\0'); told <= 0) return Interrupted(told);
  }
}

Mailbox::Mailbox()
    : name_(RandomBytes(kSecretBytes)),
      proof_(RandomBytes(kSecretBytes)),
      listener_(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)) {}

absl::StatusOr<Mailbox> Mailbox::Open() {
  Mailbox mailbox;
  const MailboxAddress own(mailbox.name_);
  if (bind(mailbox.listener_.get(), own.get(), own.length) != 0 ||
      listen(mailbox.listener_.get(), 4) != 0) {
    return Unavailable("listening");
  }
  return mailbox;
}

void Mailbox::StopWaiting() const { shutdown(listener_.get(), SHUT_RDWR); }

absl::StatusOr<std::unique_ptr<Window>> Mailbox::AwaitWindow() const {
  while (true) {
    Descriptor link(TEMP_FAILURE_RETRY(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)));
    if (!link.valid()) return errno == EINVAL ? absl::CancelledError() : Unavailable("accept");
    // Anyone can connect, and may then say nothing.
    SetTimeout(link, std::chrono::seconds(5));
    Greeting greeting;
    if (TEMP_FAILURE_RETRY(recvmsg(link.get(), &greeting.message, MSG_CMSG_CLOEXEC)) <= 0) continue;
    int fd = -1;
    if (const cmsghdr* rights = CMSG_FIRSTHDR(&greeting.message))
      std::memcpy(&fd, CMSG_DATA(rights), sizeof(fd));
    const Descriptor file(fd);
    if (!std::ranges::equal(greeting.text.proof, proof_)) continue;
    SetTimeout(link, {});
    return Map(std::move(link), file, greeting.text.geometry);
  }
}

}  // namespace tensoryard::wire
