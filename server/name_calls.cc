#include "server/call.h"
#include "server/calls.h"
#include "server/name_messages.h"

namespace tensoryard::server {
namespace {

class DeleteCall final : public Call<UnaryReactor> {
 public:
  DeleteCall(State& state, Context& context, const v1::DeleteTensorRequest& request)
      : Call(state, context), request_(request) {}

 private:
  absl::Status Begin() override {
    TY_RETURN_IF_ERROR(CheckName(request_.name()));
    return Join(v1::SessionPoint(), [this] {
      session()->work().Update({{.name = request_.name(), .kind = Change::Kind::kDelete}}, {},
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
  AwaitCall(State& state, Context& context, const v1::AwaitTensorsRequest& request)
      : Call(state, context), request_(request) {}

 private:
  bool is_work() const override { return false; }

  absl::Status Begin() override {
    TY_ASSIGN_OR_RETURN(std::vector<Wanted> wanted, WantedFromWire(request_.names()));
    watch_ = state().tenant.names.WhenNewer(std::move(wanted), Resume([this] {
                                              End(absl::OkStatus());
                                              return absl::OkStatus();
                                            }));
    return absl::OkStatus();
  }

  const v1::AwaitTensorsRequest& request_;
  std::shared_ptr<NameStore::Watch> watch_;
};

}  // namespace

UnaryReactor* StartDelete(State& state, Context& context, const v1::DeleteTensorRequest& request) {
  return DeleteCall::Launch(std::make_shared<DeleteCall>(state, context, request));
}

UnaryReactor* StartAwait(State& state, Context& context, const v1::AwaitTensorsRequest& request) {
  return AwaitCall::Launch(std::make_shared<AwaitCall>(state, context, request));
}

}  // namespace tensoryard::server
