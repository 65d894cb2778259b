#include "server/commands.h"

#include <algorithm>

#include "engine/core/status.h"
#include "proto/conversions.h"
#include "proto/transport.h"
#include "server/tensor_messages.h"

namespace tensoryard::server {
namespace {

constexpr int kMaxOperands = 16384;

template <typename Request>
absl::StatusOr<BoundOp> BindOp(const Request& request) {
  if (request.operands_size() > kMaxOperands) {
    return InvalidArgument("an op takes at most %d operands, got %d", kMaxOperands,
                           request.operands_size());
  }
  TY_ASSIGN_OR_RETURN(Attributes attributes, wire::FromWire(request.attributes()));
  return BoundOp::Create(request.name(), std::move(attributes), request.operands_size());
}

absl::StatusOr<std::vector<InferredResult>> Infer(const v1::Infer& infer) {
  TY_ASSIGN_OR_RETURN(const BoundOp op, BindOp(infer));
  std::vector<InferredResult> results;
  for (const std::string_view name : op.result_names()) results.push_back({.name = name});
  std::vector<TensorType> operands;
  for (const v1::TensorType& operand : infer.operands()) {
    if (operand.dtype() == v1::DTYPE_UNSPECIFIED) return results;
    TY_ASSIGN_OR_RETURN(operands.emplace_back(), wire::FromWire(operand));
  }
  TY_ASSIGN_OR_RETURN(const ResultTypes types, op.Rule(operands));
  for (std::size_t i = 0; i < types.size(); ++i) results[i].type = types[i];
  return results;
}

// Applies one command. An error refuses it outright.
class CommandApplier {
 public:
  CommandApplier(State& state, ClientSession& session, std::uint64_t sequence)
      : state_(state),
        session_(session),
        work_(session.work()),
        handles_(session.handles()),
        sequence_(sequence) {}

  absl::Status Apply(v1::Command& command) {
    switch (command.kind_case()) {
      case v1::Command::kOp: return RunOp(command.op());
      case v1::Command::kRelease:
        for (const Handle handle : command.release().handles()) handles_.Release(handle);
        return absl::OkStatus();
      case v1::Command::kWrite: return Write(*command.mutable_write());
      case v1::Command::kDeclareUpload: return DeclareUpload(command.declare_upload());
      case v1::Command::kRead: return Read(command.read());
      case v1::Command::kInfer: Replier()(Infer(command.infer())); return absl::OkStatus();
      case v1::Command::kStore:
        TY_RETURN_IF_ERROR(CheckName(command.store().name()));
        work_.Store(command.store().name(), handles_.Find(command.store().handle()), Replier());
        return absl::OkStatus();
      case v1::Command::kLoad: return Load(command.load());
      case v1::Command::kSync: work_.Sync(Replier()); return absl::OkStatus();
      case v1::Command::KIND_NOT_SET: break;
    }
    return absl::UnimplementedError("the command is empty, or newer than this server");
  }

  // A callback that sends this command's one reply.
  struct ReplySender {
    void operator()(const absl::Status& status) const { outbox->Deliver({sequence, status}); }
    template <typename T>
    void operator()(absl::StatusOr<T> outcome) const {
      if (!outcome.ok()) return (*this)(outcome.status());
      outbox->Deliver({sequence, *std::move(outcome)});
    }

    std::shared_ptr<Outbox> outbox;
    std::uint64_t sequence;
  };

  ReplySender Replier() const {
    session_.outbox()->Promise();
    return {.outbox = session_.outbox(), .sequence = sequence_};
  }

 private:
  absl::Status Bind(Handle handle, const ValuePtr& value) {
    return handles_.Bind({&handle, 1}, {&value, 1});
  }

  absl::Status RunOp(const v1::OpCall& call) {
    if (call.results_size() > kMaxOperands) {
      return InvalidArgument("an op has at most %d results, got %d", kMaxOperands,
                             call.results_size());
    }
    absl::StatusOr<BoundOp> op = BindOp(call);
    if (op.ok()) {
      if (const absl::Status counted = op->ExpectResults(call.results_size()); !counted.ok())
        op = counted;
    }
    if (!op.ok()) {
      return handles_.Bind(call.results(), Values(call.results_size(), work_.Refuse(op.status())));
    }
    // Before the results are bound, or an op could wait for itself.
    Values operands;
    for (const Handle handle : call.operands()) operands.push_back(handles_.Find(handle));
    Values results = PendingValues(call.results_size());
    TY_RETURN_IF_ERROR(handles_.Bind(call.results(), results));
    work_.Run(*std::move(op), std::move(operands), std::move(results));
    return absl::OkStatus();
  }

  absl::Status Write(v1::Write& write) {
    return Bind(write.handle(),
                WriteInline(state_, work_, std::move(*write.mutable_tensor()), write.device()));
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

  absl::Status Load(const v1::Load& load) {
    const ValuePtr value = std::make_shared<Value>();
    TY_RETURN_IF_ERROR(CheckName(load.name()));
    TY_RETURN_IF_ERROR(Bind(load.handle(), value));
    work_.Load(load.name(), value, Replier());
    return absl::OkStatus();
  }

  State& state_;
  ClientSession& session_;
  Session& work_;
  HandleTable& handles_;
  const std::uint64_t sequence_;
};

struct ReplyWriter {
  absl::Status operator()(const absl::Status& status) const {
    if (!status.ok()) wire::ToWire(status, *out.mutable_error());
    return absl::OkStatus();
  }
  absl::Status operator()(const Tensor& tensor) const {
    wire::SetType(tensor.type(), *out.mutable_tensor());
    std::string& data = *out.mutable_tensor()->mutable_data();
    data.resize(tensor.byte_size());
    state.bytes_sent += tensor.byte_size();
    return CopyOut(state, tensor, 0, tensor.element_count(), data.data());
  }
  absl::Status operator()(const TensorType& type) const {
    wire::SetType(type, *out.mutable_type());
    return absl::OkStatus();
  }
  absl::Status operator()(const NamedTensor& named) const {
    ToWire(state.engine, named, *out.mutable_stored());
    return absl::OkStatus();
  }
  absl::Status operator()(const std::vector<InferredResult>& results) const {
    for (const InferredResult& result : results) {
      v1::Inference::Result& inferred = *out.mutable_inference()->add_results();
      inferred.set_name(result.name);
      if (result.type) wire::SetType(*result.type, *inferred.mutable_type());
    }
    return absl::OkStatus();
  }

  State& state;
  v1::Reply& out;
};

}  // namespace

absl::Status ApplyBatch(State& state, ClientSession& session, v1::RunRequest& batch) {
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
      CommandApplier applier(state, session, sequence);
      if (const absl::Status status = applier.Apply(command); !status.ok()) {
        applier.Replier()(status);
        // A client that expects no reply hears of it at its next Sync.
        if (!command.has_store() && !command.has_load()) session.work().Refuse(status);
      }
    }
    ++sequence;
  }
  session.sequence().AdvanceTo(sequence - 1);
  session.work().Pump();
  return absl::OkStatus();
}

absl::Status CollectReplies(State& state, Outbox& outbox, v1::RunResponse& response) {
  for (std::size_t bytes = 0; bytes < wire::kMaxReadBytes;) {
    const std::optional<Reply> reply = outbox.Take();
    if (!reply) break;
    v1::Reply& out = *response.add_replies();
    out.set_sequence(reply->sequence);
    TY_RETURN_IF_ERROR(std::visit(ReplyWriter{.state = state, .out = out}, reply->outcome));
    bytes += out.ByteSizeLong();
  }
  return absl::OkStatus();
}

}  // namespace tensoryard::server
