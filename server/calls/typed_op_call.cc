#include "absl/strings/str_cat.h"
#include "server/calls/chunk_call.h"
#include "server/messages/program_decoding.h"
#include "server/messages/tensor_messages.h"
#include "server/sessions/name_changes.h"

namespace tensoryard::server {
namespace {

class TypedOpCall final : public ChunkCall {
 public:
  TypedOpCall(const Caller& caller, Context& context, TypedOp op)
      : ChunkCall(caller, context), op_(std::move(op)), options_(*op_.options) {}

 private:
  using Names = std::vector<std::string>;

  absl::Status Begin() override {
    return Join(options_.session(), [this] { return op_.is_program ? QueueProgram() : QueueOp(); });
  }

  // A program may never end, and other work of the session waits behind it.
  void OnError(const absl::Status& /*error*/) override { *is_abandoned_ = true; }

  absl::Status QueueOp() {
    TY_ASSIGN_OR_RETURN(Attributes attributes, std::move(op_.attributes));
    TY_ASSIGN_OR_RETURN(BoundOp op,
                        BoundOp::Create(op_.name, std::move(attributes), op_.operands.size()));
    const Names names(op.result_names().begin(), op.result_names().end());
    TY_RETURN_IF_ERROR(CheckOperands());
    if (!options_.keep_as().empty()) TY_RETURN_IF_ERROR(op.ExpectResults(options_.keep_as_size()));
    TY_RETURN_IF_ERROR(CheckStoredNames(names));
    Values operands = ResolveOperands();
    const Values values = PendingValues(names.size());
    if (const absl::Status kept = Keep(values); !kept.ok()) {
      session()->work().Pump();
      return kept;
    }
    session()->work().Run(std::move(op), std::move(operands), values);
    return Deliver(names, values);
  }

  // Only the program knows how many results it has, so the rest waits until it starts.
  absl::Status QueueProgram() {
    TY_RETURN_IF_ERROR(op_.attributes.status());
    TY_RETURN_IF_ERROR(CheckOperands());
    const auto go_on =
        Resume([this](const absl::Status& started, const Names& names, const Values& values) {
          TY_RETURN_IF_ERROR(started);
          if (!options_.keep_as().empty() &&
              std::cmp_not_equal(options_.keep_as_size(), names.size())) {
            return InvalidArgument("the program gives %d results, and got handles for %d",
                                   names.size(), options_.keep_as_size());
          }
          TY_RETURN_IF_ERROR(CheckStoredNames(names));
          TY_RETURN_IF_ERROR(Keep(values));
          return Deliver(names, values);
        });
    const auto on_start = [go_on](const absl::StatusOr<ProgramResults>& results) {
      const Names names =
          results.ok() ? Names(results->names.begin(), results->names.end()) : Names();
      Values values = PendingValues(names.size());
      go_on(results.status(), names, values);
      return values;
    };
    session()->work().Run({.program = LoadNamed(session()->work(), std::string(op_.name)),
                           .stored_as = std::string(op_.name),
                           .decoder = DecodeProgram,
                           .operands = ResolveOperands(),
                           .on_start = on_start,
                           .reports_start = true,
                           .is_abandoned = is_abandoned_});
    session()->work().Pump();
    return absl::OkStatus();
  }

  absl::Status Keep(const Values& values) {
    if (options_.keep_as().empty()) return absl::OkStatus();
    return session()->handles().Bind(options_.keep_as(), values);
  }

  absl::Status Deliver(const Names& names, const Values& values) {
    const Values sent = stores() ? Stored(names, values) : values;
    std::vector<Result> results;
    results.reserve(names.size());
    for (std::size_t i = 0; i < names.size(); ++i) results.push_back({names[i], sent[i]});
    if (stores() || !options_.keep_as().empty())
      return Send(std::move(results), Contents::kTypesOnly);
    const bool plain =
        options_.plain_numbers() || std::ranges::any_of(op_.operands, [](auto* operand) {
          return !operand->tensor().values().empty();
        });
    return Send(std::move(results), plain ? Contents::kPlainNumbers : Contents::kBytes);
  }

  absl::Status CheckOperands() const {
    const std::string callee = op_.is_program ? Quoted(op_.name) : std::string(op_.name);
    bool uses_handles = !options_.keep_as().empty();
    for (std::size_t i = 0; i < op_.operands.size(); ++i) {
      if (op_.operands[i]->source_case() == v1::Operand::SOURCE_NOT_SET) {
        return InvalidArgument("%s: operand %d has no handle, name or tensor", callee, i + 1);
      }
      uses_handles |= op_.operands[i]->has_handle();
    }
    if (uses_handles && options_.session().id().empty()) {
      return InvalidArgument("%s: handles need a session in the options", callee);
    }
    return session()->work().queue().CheckNotOverrun();
  }

  absl::Status CheckStoredNames(const Names& names) const {
    if (!stores()) return absl::OkStatus();
    const std::vector<Change> changes = StoresOf(names);
    for (const Change& change : changes) TY_RETURN_IF_ERROR(CheckName(change.name));
    return CheckMayChange(caller(), changes);
  }

  Values ResolveOperands() {
    Values operands;
    for (const v1::Operand* operand : op_.operands) operands.push_back(Resolve(*operand));
    return operands;
  }

  ValuePtr Resolve(const v1::Operand& operand) {
    if (operand.has_handle()) return session()->handles().Find(operand.handle());
    if (operand.has_name()) return LoadNamed(session()->work(), operand.name());
    return WriteInline(state(), session()->work(), operand.tensor(), options_.device());
  }

  bool stores() const { return !options_.store_as().empty(); }

  std::vector<Change> StoresOf(const Names& names) const {
    std::vector<Change> changes(names.size(), {.name = options_.store_as()});
    for (std::size_t i = 0; names.size() > 1 && i < names.size(); ++i)
      absl::StrAppend(&changes[i].name, "/", names[i]);
    return changes;
  }

  // The same values, once all of them have been stored.
  Values Stored(const Names& names, const Values& values) {
    Values stored = PendingValues(names.size());
    ChangeNames(caller(), session()->work(), StoresOf(names), values,
                [values, stored](const absl::StatusOr<NameInfos>& outcome) {
                  for (std::size_t i = 0; i < values.size(); ++i)
                    stored[i]->Set(outcome.ok() ? values[i]->get() : outcome.status());
                });
    return stored;
  }

  TypedOp op_;
  const v1::CallOptions& options_;
  const std::shared_ptr<std::atomic<bool>> is_abandoned_ =
      std::make_shared<std::atomic<bool>>(false);
};

}  // namespace

ChunkReactor* StartTypedOp(const Caller& caller, Context& context, TypedOp op) {
  return TypedOpCall::Launch(std::make_shared<TypedOpCall>(caller, context, std::move(op)));
}

}  // namespace tensoryard::server
