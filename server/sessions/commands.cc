#include "server/sessions/commands.h"

#include <algorithm>

#include "engine/core/marks.h"
#include "engine/core/status.h"
#include "server/messages/name_messages.h"
#include "server/messages/program_decoding.h"
#include "server/messages/tensor_messages.h"
#include "server/sessions/name_changes.h"
#include "wire/conversions.h"
#include "wire/transport.h"

namespace tensoryard::server {
namespace {

absl::Status CheckOperandLimit(std::size_t count) {
  if (count <= kMaxOperands) return absl::OkStatus();
  return InvalidArgument("an op takes at most %d operands, got %d", kMaxOperands, count);
}

absl::Status CheckResultLimit(std::size_t count) {
  if (count <= kMaxOperands) return absl::OkStatus();
  return InvalidArgument("an op has at most %d results, got %d", kMaxOperands, count);
}

template <typename Request>
absl::StatusOr<BoundOp> BindOp(const Request& request, std::size_t operand_count) {
  TY_RETURN_IF_ERROR(CheckOperandLimit(operand_count));
  TY_ASSIGN_OR_RETURN(Attributes attributes, wire::FromWire(request.attributes()));
  return BoundOp::Create(request.name(), std::move(attributes), operand_count);
}

absl::StatusOr<Inference> Infer(const v1::Infer& infer) {
  TY_ASSIGN_OR_RETURN(const BoundOp op, BindOp(infer, infer.operands_size()));
  Inference inference = {.op = &op.info(), .deferrable = op.is_deferrable()};
  for (const std::string_view name : op.result_names())
    inference.results.push_back({.name = std::string(name)});
  std::vector<TensorType> operands;
  for (const v1::TensorType& operand : infer.operands()) {
    if (operand.dtype() == v1::DTYPE_UNSPECIFIED) return inference;
    TY_ASSIGN_OR_RETURN(operands.emplace_back(), wire::FromWire(operand));
  }
  TY_ASSIGN_OR_RETURN(const ResultTypes types, op.Rule(operands));
  for (std::size_t i = 0; i < types.size(); ++i) inference.results[i].type = types[i];
  return inference;
}

absl::StatusOr<Inference> Describe(const absl::StatusOr<ProgramResults>& results) {
  TY_RETURN_IF_ERROR(results.status());
  Inference inference;
  for (std::size_t i = 0; i < results->names.size(); ++i)
    inference.results.push_back({results->names[i], results->types[i]});
  return inference;
}

// Applies one command. An error refuses it outright.
class CommandApplier {
 public:
  CommandApplier(const Caller& caller, ClientSession& session, std::uint64_t sequence)
      : caller_(caller),
        session_(session),
        work_(session.work()),
        handles_(session.handles()),
        sequence_(sequence) {}

  absl::Status Apply(v1::Command& command) {
    switch (command.kind_case()) {
      case v1::Command::kOp: return RunOp(command.op());
      case v1::Command::kProgram: return RunProgram(command.program());
      case v1::Command::kRelease:
        for (const Handle handle : command.release().handles()) handles_.Release(handle);
        return absl::OkStatus();
      case v1::Command::kWrite: return Write(*command.mutable_write());
      case v1::Command::kDeclareUpload: return DeclareUpload(command.declare_upload());
      case v1::Command::kRead: return Read(command.read());
      case v1::Command::kInfer: Replier()(Infer(command.infer())); return absl::OkStatus();
      case v1::Command::kStore: return Store(command.store());
      case v1::Command::kLoad: return Load(command.load());
      case v1::Command::kUpdate: return Update(command.update());
      case v1::Command::kLoadGroup: return LoadGroup(command.load_group());
      case v1::Command::kLoadAll: return LoadAll(command.load_all());
      case v1::Command::kConfigure:
        if (command.configure().has_check_finite())
          work_.set_check_finite(command.configure().check_finite());
        if (command.configure().start_profile()) work_.StartProfile();
        return absl::OkStatus();
      case v1::Command::kStopProfile:
        work_.StopProfile(Replier(Profile::kMaxEvents / 4));
        return absl::OkStatus();
      case v1::Command::kSync: work_.Sync(Replier()); return absl::OkStatus();
      case v1::Command::KIND_NOT_SET: break;
    }
    return absl::UnimplementedError("the command is empty, or newer than this server");
  }

  // A callback that sends this command's one reply.
  struct ReplySender {
    void operator()(const absl::Status& status) const {
      outbox->Deliver({sequence, weight, status});
    }
    template <typename T>
    void operator()(absl::StatusOr<T> outcome) const {
      if (!outcome.ok()) return (*this)(outcome.status());
      outbox->Deliver({sequence, weight, *std::move(outcome)});
    }

    std::shared_ptr<Outbox> outbox;
    std::uint64_t sequence;
    std::size_t weight;
  };

  ReplySender Replier(std::size_t weight = 1) const {
    session_.outbox()->Promise(weight);
    return {.outbox = session_.outbox(), .sequence = sequence_, .weight = weight};
  }

 private:
  absl::Status Bind(Handle handle, const ValuePtr& value) {
    return handles_.Bind({&handle, 1}, {&value, 1});
  }

  // A scalar whose position is out of order or too high gives a value that holds the error.
  template <typename Call>
  Values OperandsOf(const Call& call) {
    Values operands;
    auto handle = call.operands().begin();
    for (const v1::Scalar& scalar : call.scalars()) {
      while (operands.size() < scalar.position() && handle != call.operands().end())
        operands.push_back(handles_.Find(*handle++));
      operands.push_back(
          operands.size() == scalar.position()
              ? WriteScalar(work_, scalar)
              : FailedValue(InvalidArgument("there is no place for a scalar at position %d",
                                            scalar.position())));
    }
    while (handle != call.operands().end()) operands.push_back(handles_.Find(*handle++));
    return operands;
  }

  absl::Status RunOp(const v1::OpCall& call) {
    TY_RETURN_IF_ERROR(CheckResultLimit(call.results_size()));
    absl::StatusOr<BoundOp> op = BindOp(call, call.operands_size() + call.scalars_size());
    if (op.ok()) {
      if (const absl::Status counted = op->ExpectResults(call.results_size()); !counted.ok())
        op = counted;
    }
    if (!op.ok()) {
      return handles_.Bind(call.results(), Values(call.results_size(), work_.Refuse(op.status())));
    }
    // Before the results are bound, or an op could wait for itself.
    Values operands = OperandsOf(call);
    Values results = PendingValues(call.results_size());
    TY_RETURN_IF_ERROR(handles_.Bind(call.results(), results));
    work_.Run(*std::move(op), std::move(operands), std::move(results));
    return absl::OkStatus();
  }

  absl::Status RunProgram(const v1::ProgramCall& call) {
    TY_RETURN_IF_ERROR(CheckOperandLimit(call.operands_size() + call.scalars_size()));
    TY_RETURN_IF_ERROR(CheckResultLimit(call.results_size()));
    ProgramCall run = {
        .program = call.has_name() ? LoadNamed(work_, call.name()) : handles_.Find(call.handle()),
        .stored_as = call.name(),
        .decoder = DecodeProgram,
        .operands = OperandsOf(call),
        .reports_start = call.describe()};
    for (const auto& [position, mark] : call.marks()) {
      if (position < run.operands.size()) run.marks.emplace(position, MarkOf(mark));
    }
    Values results = PendingValues(call.results_size());
    TY_RETURN_IF_ERROR(handles_.Bind(call.results(), results));
    std::optional<ReplySender> reply;
    // The reply may list thousands of results.
    if (call.describe()) reply = Replier(/*weight=*/256);
    run.on_start = [results = std::move(results),
                    reply](const absl::StatusOr<ProgramResults>& given) mutable {
      if (reply) (*reply)(Describe(given));
      return std::move(results);
    };
    work_.Run(std::move(run));
    return absl::OkStatus();
  }

  absl::Status Write(v1::Write& write) {
    return Bind(write.handle(), WriteInline(caller_.state, work_,
                                            std::move(*write.mutable_tensor()), write.device()));
  }

  absl::Status DeclareUpload(const v1::DeclareUpload& declare) {
    auto upload = BeginUpload(work_, declare.type(), declare.device());
    if (!upload.ok()) return Bind(declare.handle(), FailedValue(upload.status()));
    return handles_.BindUpload(declare.handle(), *std::move(upload));
  }

  absl::Status Read(const v1::Read& read) {
    const std::int64_t max_bytes = std::min(read.max_bytes(), wire::kMaxReadBytes);
    work_.Fetch(
        handles_.Find(read.handle()),
        [max_bytes, reply = Replier()](absl::StatusOr<Tensor> tensor) {
          if (!tensor.ok() || (max_bytes > 0 && tensor->byte_size() <= max_bytes)) {
            return reply(std::move(tensor));
          }
          reply(absl::StatusOr<TensorType>(tensor->type()));
        },
        max_bytes > 0 ? max_bytes : -1);
    return absl::OkStatus();
  }

  // For the commands that take one name, and so answer with one.
  auto SingleReplier() const {
    return [reply = Replier()](absl::StatusOr<NameInfos> infos) {
      infos.ok() ? reply(absl::StatusOr<NameInfo>(std::move(infos->front())))
                 : reply(infos.status());
    };
  }

  // For the commands whose client knows the names already.
  Callback<absl::StatusOr<NameInfos>> NamelessReplier(std::size_t count) const {
    return [reply = Replier(count)](absl::StatusOr<NameInfos> infos) {
      for (std::size_t i = 0; infos.ok() && i < infos->size(); ++i) (*infos)[i].name.clear();
      reply(std::move(infos));
    };
  }

  absl::Status Store(const v1::Store& store) {
    TY_RETURN_IF_ERROR(CheckName(store.name()));
    ChangeNames(caller_, work_, {{.name = store.name()}}, {handles_.Find(store.handle())},
                SingleReplier());
    return absl::OkStatus();
  }

  absl::Status Load(const v1::Load& load) {
    const ValuePtr value = std::make_shared<Value>();
    TY_RETURN_IF_ERROR(CheckName(load.name()));
    TY_RETURN_IF_ERROR(Bind(load.handle(), value));
    work_.Load({{.name = load.name()}}, {value}, SingleReplier());
    return absl::OkStatus();
  }

  absl::Status Update(const v1::Update& update) {
    TY_RETURN_IF_ERROR(CheckGroupSize(update.changes_size()));
    std::vector<Change> changes;
    Values operands;
    for (const v1::Update::Change& change : update.changes()) {
      TY_ASSIGN_OR_RETURN(changes.emplace_back(), ChangeFromWire(change.name(), change.rule()));
      if (changes.back().takes_values()) operands.push_back(handles_.Find(change.handle()));
      if (changes.back().takes_rows()) operands.push_back(handles_.Find(change.rows()));
    }
    TY_RETURN_IF_ERROR(CheckGroup(changes));
    ChangeNames(caller_, work_, std::move(changes), std::move(operands),
                NamelessReplier(update.changes_size()));
    return absl::OkStatus();
  }

  absl::Status LoadGroup(const v1::LoadGroup& load) {
    TY_ASSIGN_OR_RETURN(std::vector<Wanted> wanted, WantedFromWire(load.names()));
    if (load.handles_size() != load.names_size()) {
      return InvalidArgument("loading %d names takes as many handles, got %d", load.names_size(),
                             load.handles_size());
    }
    Values values = PendingValues(wanted.size());
    TY_RETURN_IF_ERROR(handles_.Bind(load.handles(), values));
    work_.Load(std::move(wanted), std::move(values), NamelessReplier(load.names_size()));
    return absl::OkStatus();
  }

  absl::Status LoadAll(const v1::LoadAll& load) {
    TY_RETURN_IF_ERROR(CheckPrefix(load.prefix()));
    if (std::cmp_greater(load.handles_size(), kMaxLoadedByPrefix)) {
      return InvalidArgument("loading by prefix takes at most %d handles, got %d",
                             kMaxLoadedByPrefix, load.handles_size());
    }
    Values values = PendingValues(load.handles_size());
    TY_RETURN_IF_ERROR(handles_.Bind(load.handles(), values));
    work_.LoadAll(load.prefix(), std::move(values), Replier(load.handles_size() + 1));
    return absl::OkStatus();
  }

  const Caller& caller_;
  ClientSession& session_;
  Session& work_;
  HandleTable& handles_;
  const std::uint64_t sequence_;
};

bool ExpectsReply(const v1::Command& command) {
  return command.has_store() || command.has_load() || command.has_update() ||
         command.has_load_group() || command.has_load_all() || command.program().describe();
}

}  // namespace

absl::Status ApplyBatch(const Caller& caller, ClientSession& session, v1::RunRequest& batch) {
  TY_RETURN_IF_ERROR(session.closed());
  if (batch.commands_size() > wire::kMaxBatchCommands) {
    return InvalidArgument("a batch takes at most %d commands, got %d", wire::kMaxBatchCommands,
                           batch.commands_size());
  }
  const std::uint64_t next = session.sequence().received() + 1;
  std::uint64_t sequence = batch.first_sequence() == 0 ? next : batch.first_sequence();
  if (sequence > next) {
    return FailedPrecondition("the batch starts at command %d, and command %d has not arrived",
                              sequence, next);
  }
  for (v1::Command& command : *batch.mutable_commands()) {
    if (sequence >= next) {
      CommandApplier applier(caller, session, sequence);
      if (const absl::Status status = applier.Apply(command); !status.ok()) {
        applier.Replier()(status);
        // A client that expects no reply hears of it at its next Sync.
        if (!ExpectsReply(command)) session.work().Refuse(status);
      }
      if (session.IsCancelled(sequence)) session.work().queue().CancelQueued();
    }
    ++sequence;
  }
  session.sequence().AdvanceTo(sequence - 1);
  const bool holds = !batch.commands().empty() && batch.commands().rbegin()->infer().hold();
  if (!holds || session.work().queue().IsFull()) session.work().Pump();
  return absl::OkStatus();
}

}  // namespace tensoryard::server
