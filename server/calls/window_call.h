#pragma once

#include <memory>
#include <thread>

#include "server/calls/call.h"
#include "server/calls/calls.h"
#include "wire/window.h"

namespace tensoryard::server {

// A call that moves one tensor through shared memory.
class WindowCall : public Call<UnaryReactor> {
 public:
  using Call::Call;

 protected:
  // Call this first, so that a client for whom it fails can still fall back to a streaming call.
  absl::Status OpenWindow(const v1::Mailbox& mailbox);

  // Runs `move(window)` and, if that succeeds, runs `then` on the strand. `move` waits on the
  // client for every slot, so it gets a thread of its own rather than a worker; the windows are
  // few.
  template <typename Move, typename Then>
  void UseWindow(Move move, Then then) {
    std::thread([window = window_, move = std::move(move),
                 resume = Resume([then](const absl::Status& moved) {
                   return moved.ok() ? then() : moved;
                 })]() mutable {
      // `move` holds the tensor, and must let go before the client can hear and drop it.
      const absl::Status moved = Move(std::move(move))(*window);
      resume(moved);
    }).detach();
  }

  void OnError(const absl::Status& /*error*/) override {
    if (window_ != nullptr) window_->Break();
  }

 private:
  std::shared_ptr<wire::Window> window_;
};

}  // namespace tensoryard::server
