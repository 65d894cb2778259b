#include "server/sessions/replies.h"

#include "engine/core/status.h"
#include "server/messages/name_messages.h"
#include "server/messages/tensor_messages.h"
#include "wire/conversions.h"
#include "wire/transport.h"

namespace tensoryard::server {
namespace {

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
  absl::Status operator()(const NameInfo& info) const {
    ToWire(state.engine, info, *out.mutable_stored());
    return absl::OkStatus();
  }
  absl::Status operator()(const NameInfos& infos) const {
    v1::StoredGroup& group = *out.mutable_group();
    for (const NameInfo& info : infos) ToWire(state.engine, info, *group.add_tensors());
    return absl::OkStatus();
  }
  absl::Status operator()(const Inference& inference) const {
    v1::Inference& answer = *out.mutable_inference();
    answer.set_deferrable(inference.deferrable);
    for (const Inference::Result& result : inference.results) {
      v1::Inference::Result& inferred = *answer.add_results();
      inferred.set_name(result.name);
      if (result.type) wire::SetType(*result.type, *inferred.mutable_type());
    }
    if (inference.op == nullptr) return absl::OkStatus();
    answer.set_family(inference.op->family);
    Attributes defaults;
    for (const AttributeSpec& spec : inference.op->attributes) {
      if (spec.neutral) answer.add_neutral_attributes(spec.name);
      if (spec.default_value) defaults.emplace_back(spec.name, *spec.default_value);
    }
    wire::ToWire(defaults, *answer.mutable_default_values());
    return absl::OkStatus();
  }
  absl::Status operator()(const Profile::Report& report) const {
    out.mutable_profile()->set_trace_json(report.trace_json);
    for (const auto& [op, total] : report.totals) {
      v1::Profile::Total& row = *out.mutable_profile()->add_totals();
      row.set_op(op);
      row.set_count(total.count);
      row.set_seconds(std::chrono::duration<double>(total.time).count());
    }
    return absl::OkStatus();
  }

  State& state;
  v1::Reply& out;
};

}  // namespace

absl::Status CollectReplies(const Caller& caller, Outbox& outbox, v1::RunResponse& response) {
  for (std::size_t bytes = 0; bytes < wire::kMaxReadBytes;) {
    const std::optional<Reply> reply = outbox.Take();
    if (!reply) break;
    const auto* status = std::get_if<absl::Status>(&reply->outcome);
    if (status != nullptr && !status->ok()) caller.NoteFailure(*status);
    v1::Reply& out = *response.add_replies();
    out.set_sequence(reply->sequence);
    TY_RETURN_IF_ERROR(std::visit(ReplyWriter{.state = caller.state, .out = out}, reply->outcome));
    bytes += out.ByteSizeLong();
  }
  return absl::OkStatus();
}

}  // namespace tensoryard::server
