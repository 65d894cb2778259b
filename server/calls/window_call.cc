#include "server/calls/window_call.h"

#include <algorithm>

namespace tensoryard::server {

absl::Status WindowCall::OpenWindow(const v1::Mailbox& mailbox) {
  if (caller().peer != "unix") return FailedPrecondition("shared memory needs a Unix socket");
  // Windows lie outside the budget, and add at most a sixteenth to it.
  const std::int64_t most = std::clamp<std::int64_t>(
      state().engine.host().budget().limit() / (16 * wire::Window::kOffered.bytes()), 1, 64);
  const bool has_room = ++state().shared.windows <= most;
  const std::shared_ptr<void> counted(nullptr, [&open = state().shared.windows](void*) { --open; });
  if (!has_room) return FailedPrecondition("all %d windows are in use", most);

  TY_ASSIGN_OR_RETURN(auto window, wire::Window::Offer(mailbox.name(), mailbox.proof(),
                                                       state().shared.stall_timeout));
  window_ = {window.release(), [counted](wire::Window* unused) { delete unused; }};
  return absl::OkStatus();
}

}  // namespace tensoryard::server
