#include <limits>

#include "server/calls/call.h"
#include "server/calls/calls.h"

namespace tensoryard::server {
namespace {

// Uses a session, and so keeps its lease from running down, until the session or the call ends.
class HoldCall final : public Call<UnaryReactor> {
 public:
  HoldCall(const Caller& caller, Context& context, const v1::HoldSessionRequest& request)
      : Call(caller, context), request_(request) {}

 private:
  bool is_work() const override { return false; }

  absl::Status Begin() override {
    if (request_.session().empty())
      return InvalidArgument("HoldSession must name a session from OpenSession");
    // No command ever has this number, so the wait ends only when the session closes.
    v1::SessionPoint never;
    never.set_id(request_.session());
    never.set_after(std::numeric_limits<std::uint64_t>::max());
    TY_RETURN_IF_ERROR(Join(never, [] { return absl::OkStatus(); }));
    StopAwaitingClient();
    return absl::OkStatus();
  }

  const v1::HoldSessionRequest& request_;
};

}  // namespace

UnaryReactor* StartHold(const Caller& caller, Context& context,
                        const v1::HoldSessionRequest& request) {
  return HoldCall::Launch(std::make_shared<HoldCall>(caller, context, request));
}

}  // namespace tensoryard::server
