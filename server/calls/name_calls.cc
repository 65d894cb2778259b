#include "server/calls/call.h"
#include "server/calls/calls.h"
#include "server/messages/name_messages.h"
#include "server/sessions/name_changes.h"

namespace tensoryard::server {
namespace {

class DeleteCall final : public Call<UnaryReactor> {
 public:
  DeleteCall(const Caller& caller, Context& context, const v1::DeleteTensorRequest& request)
      : Call(caller, context), request_(request) {}

 private:
  absl::Status Begin() override {
    TY_RETURN_IF_ERROR(CheckName(request_.name()));
    return Join(v1::SessionPoint(), [this] {
      ChangeNames(caller(), session()->work(),
                  {{.name = request_.name(), .kind = Change::Kind::kDelete}}, {},
                  Resume([this](const absl::StatusOr<NameInfos>& deleted) {
                    End(deleted.status());
                    return absl::OkStatus();
                  }));
      session()->work().Pump();
      return absl::OkStatus();
    });
  }

  const v1::DeleteTensorRequest& request_;
};

class AwaitCall final : public Call<UnaryReactor> {
 public:
  AwaitCall(const Caller& caller, Context& context, const v1::AwaitTensorsRequest& request)
      : Call(caller, context), request_(request) {}

 private:
  bool is_work() const override { return false; }

  absl::Status Begin() override {
    TY_ASSIGN_OR_RETURN(const std::vector<Wanted> wanted, WantedFromWire(request_.names()));
    watches_ = state().tenant.visible.WhenNewer(wanted, Resume([this] {
                                                  End(absl::OkStatus());
                                                  return absl::OkStatus();
                                                }));
    return absl::OkStatus();
  }

  const v1::AwaitTensorsRequest& request_;
  VisibleNames::Watches watches_;
};

}  // namespace

UnaryReactor* StartDelete(const Caller& caller, Context& context,
                          const v1::DeleteTensorRequest& request) {
  return DeleteCall::Launch(std::make_shared<DeleteCall>(caller, context, request));
}

UnaryReactor* StartAwait(const Caller& caller, Context& context,
                         const v1::AwaitTensorsRequest& request) {
  return AwaitCall::Launch(std::make_shared<AwaitCall>(caller, context, request));
}

}  // namespace tensoryard::server
