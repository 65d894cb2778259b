#include "absl/strings/str_cat.h"
#include "server/chunk_call.h"
#include "server/tensor_messages.h"

namespace tensoryard::server {
namespace {

class TypedOpCall final : public ChunkCall {
 public:
  TypedOpCall(State& state, Context& context, TypedOp op)
      : ChunkCall(state, context), op_(std::move(op)), options_(*op_.options) {}

 private:
  absl::Status Begin() override {
    return Join(options_.session(), [this] { return Queue(); });
  }

  absl::Status Queue() {
    TY_ASSIGN_OR_RETURN(BoundOp op,
                        BoundOp::Create(op_.name, std::move(op_.attributes), op_.operands.size()));
    const ResultNames names = op.result_names();
    TY_RETURN_IF_ERROR(CheckRequest(op));
    TY_RETURN_IF_ERROR(session()->work().queue().CheckNotOverrun());
    Values operands;
    for (const v1::Operand* operand : op_.operands) operands.push_back(Resolve(*operand));
    const Values values = PendingValues(names.size());
    if (!options_.keep_as().empty()) {
      const absl::Status bound = session()->handles().Bind(options_.keep_as(), values);
      if (!bound.ok()) session()->work().Pump();
      TY_RETURN_IF_ERROR(bound);
    }
    session()->work().Run(std::move(op), std::move(operands), values);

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

  absl::Status CheckRequest(const BoundOp& op) const {
    bool uses_handles = !options_.keep_as().empty();
    for (std::size_t i = 0; i < op_.operands.size(); ++i) {
      if (op_.operands[i]->source_case() == v1::Operand::SOURCE_NOT_SET) {
        return InvalidArgument("%s: operand %d has no handle, name or tensor", op_.name, i + 1);
      }
      uses_handles |= op_.operands[i]->has_handle();
    }
    if (uses_handles && options_.session().id().empty()) {
      return InvalidArgument("%s: handles need a session in the options", op_.name);
    }
    for (std::size_t i = 0; stores() && i < op.result_names().size(); ++i) {
      TY_RETURN_IF_ERROR(CheckName(StoredName(op.result_names(), i)));
    }
    return options_.keep_as().empty() ? absl::OkStatus()
                                      : op.ExpectResults(options_.keep_as_size());
  }

  ValuePtr Resolve(const v1::Operand& operand) {
    if (operand.has_handle()) return session()->handles().Find(operand.handle());
    if (operand.has_name()) return LoadNamed(session()->work(), operand.name());
    return WriteInline(state(), session()->work(), operand.tensor(), options_.device());
  }

  bool stores() const { return !options_.store_as().empty(); }

  std::string StoredName(ResultNames names, std::size_t index) const {
    return names.size() == 1 ? options_.store_as()
                             : absl::StrCat(options_.store_as(), "/", names[index]);
  }

  // The same values, once all of them have been stored.
  Values Stored(ResultNames names, const Values& values) {
    std::vector<Change> changes(names.size());
    for (std::size_t i = 0; i < names.size(); ++i) changes[i].name = StoredName(names, i);
    Values stored = PendingValues(names.size());
    session()->work().Update(std::move(changes), values,
                             [values, stored](const absl::StatusOr<NameInfos>& outcome) {
                               for (std::size_t i = 0; i < values.size(); ++i)
                                 stored[i]->Set(outcome.ok() ? values[i]->get() : outcome.status());
                             });
    return stored;
  }

  TypedOp op_;
  const v1::CallOptions& options_;
};

}  // namespace

ChunkReactor* StartTypedOp(State& state, Context& context, TypedOp op) {
  return TypedOpCall::Launch(std::make_shared<TypedOpCall>(state, context, std::move(op)));
}

}  // namespace tensoryard::server
