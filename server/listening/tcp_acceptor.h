#pragma once

#include <chrono>
#include <functional>
#include <thread>
#include <vector>

#include "engine/core/descriptor.h"
#include "wire/transport.h"

namespace tensoryard::server {

// Accepts TCP connections on a thread of its own, and tells which flow-control window suits each.
// A link is long if the kernel says so. It also counts as long if its client offers the wide
// window, since the kernel cannot see past a relay such as an SSH tunnel.
class TcpAcceptor {
 public:
  // Takes ownership of a connected, non-blocking socket, from which nothing has been read.
  using Serve = std::function<void(int socket, wire::LinkLength length)>;

  // The sockets must be listening and non-blocking.
  TcpAcceptor(std::vector<Descriptor> listeners, Serve serve);
  TcpAcceptor(const TcpAcceptor&) = delete;
  TcpAcceptor& operator=(const TcpAcceptor&) = delete;
  // Returns once `serve` will not be called again.
  ~TcpAcceptor();

 private:
  using Clock = std::chrono::steady_clock;
  // A connection whose client has yet to send anything.
  struct Silent {
    int socket;
    Clock::time_point give_up;
  };

  void Run(const std::stop_token& stop);
  void Accept(int listener);

  const std::vector<Descriptor> listeners_;
  const Serve serve_;
  std::vector<Silent> silent_;  // Only `thread_` uses this.
  std::jthread thread_;
};

}  // namespace tensoryard::server
