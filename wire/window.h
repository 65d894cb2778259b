#pragma once

// Moving one tensor through shared memory; Mailbox in transfer.proto gives the exchange.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "engine/core/descriptor.h"
#include "engine/core/sizes.h"

namespace tensoryard::wire {

// A ring of slots in shared memory, and a socket to say which are full. The other process can
// change the slots' bytes at any time, but never their size.
class Window {
 public:
  struct Geometry {
    std::uint32_t slot_bytes;
    std::uint32_t slots;

    std::int64_t bytes() const { return std::int64_t{slot_bytes} * slots; }
  };
  // Small enough to stay in the cache that both ends share, which makes each copy twice as fast.
  static constexpr Geometry kOffered = {.slot_bytes = kMiB, .slots = 4};

  // The daemon calls this to create a window and hand it to the client's mailbox. Fails with
  // FAILED_PRECONDITION if the mailbox cannot be reached.
  static absl::StatusOr<std::unique_ptr<Window>> Offer(std::string_view mailbox,
                                                       std::string_view proof,
                                                       std::chrono::nanoseconds stall_timeout);

  Window(Descriptor socket, std::byte* data, Geometry geometry)
      : socket_(std::move(socket)), data_(data), geometry_(geometry) {}
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window();

  // Send and Receive block until the transfer is over. `fill(offset, slot)` writes the bytes from
  // `offset` on.
  absl::Status Send(std::int64_t bytes,
                    absl::FunctionRef<absl::Status(std::int64_t, std::span<std::byte>)> fill) const;
  // Receive cannot tell a sender that has finished from one that has died, so count the bytes.
  absl::Status Receive(absl::FunctionRef<absl::Status(std::span<const std::byte>)> sink) const;

  // Ends the transfer at both ends. Any thread may call this.
  void Break() const;

 private:
  std::byte* Slot(std::int64_t index) const {
    return data_ + (index % geometry_.slots * geometry_.slot_bytes);
  }

  const Descriptor socket_;
  std::byte* const data_;
  const Geometry geometry_;
};

// The socket on which a client waits for the daemon to hand it a window.
class Mailbox {
 public:
  static absl::StatusOr<Mailbox> Open();

  const std::string& name() const { return name_; }
  const std::string& proof() const { return proof_; }

  // Fails with CANCELLED after StopWaiting, which any thread may call.
  absl::StatusOr<std::unique_ptr<Window>> AwaitWindow() const;
  void StopWaiting() const;

 private:
  Mailbox();

  std::string name_;
  std::string proof_;
  Descriptor listener_;
};

}  // namespace tensoryard::wire
