#include "engine/runtime/op_step.h"

#include "absl/strings/str_cat.h"
#include "engine/core/status.h"
#include "engine/runtime/finite_check.h"

namespace tensoryard {

absl::StatusOr<Step::Demand> OpStep::Prepare() {
  absl::InlinedVector<TensorType, 3> types;
  for (const ValuePtr& input : inputs)
    types.push_back(operands_.emplace_back(*input->get()).type());
  inputs.clear();
  TY_ASSIGN_OR_RETURN(result_types_, op_.Rule(types));
  cost_ = op_.Cost(types, result_types_);
  return Demand{.nanoseconds = cost_,
                .may_block = PlacementFor(operands_) == Placement::kAccelerator};
}

absl::Status OpStep::Run(Streams& streams) {
  const bool timed = oversight_.observer != nullptr || oversight_.profile != nullptr;
  TY_ASSIGN_OR_RETURN(Tensors tensors,
                      timed ? RunTimed(streams) : op_.Run(streams, operands_, result_types_));
  if (oversight_.check_finite) TY_RETURN_IF_ERROR(CheckFinite(op_, operands_, tensors, streams));
  // Before anyone hears of the results, so that they find the memory free.
  operands_.clear();
  streams.Unpin();
  oversight_.tenant->runs_by_op[op_.index()].fetch_add(1, std::memory_order_relaxed);
  for (std::size_t i = 0; i < results_.size(); ++i) results_[i]->Set(std::move(tensors[i]));
  return absl::OkStatus();
}

absl::StatusOr<Tensors> OpStep::RunTimed(Streams& streams) {
  std::string types;
  for (const Tensor& operand : operands_) {
    if (oversight_.profile == nullptr || types.size() > Profile::kMaxOperandText) break;
    absl::StrAppend(&types, types.empty() ? "" : ", ", operand.type());
  }
  const Placement placement = PlacementFor(operands_);
  auto report = [oversight = oversight_, types = std::move(types),
                 timing = OpTiming{op_.name(), placement, std::chrono::steady_clock::now()}](
                    std::chrono::nanoseconds duration) mutable {
    timing.duration = duration;
    if (oversight.observer != nullptr) (*oversight.observer)(timing);
    if (oversight.profile != nullptr) oversight.profile->Add(timing, std::move(types));
  };
  // The GPU's clock would cost a small op more than it takes, which only a profile is worth.
  const bool by_device = oversight_.profile != nullptr || cost_ > 1e6;
  TY_ASSIGN_OR_RETURN(Stream * clock, streams.For(by_device ? placement : Placement::kHost));
  absl::StatusOr<Tensors> tensors;
  TY_RETURN_IF_ERROR(
      clock->Timed([&] { return (tensors = op_.Run(streams, operands_, result_types_)).status(); },
                   std::move(report)));
  return tensors;
}

void OpStep::Fail(const absl::Status& error) {
  operands_.clear();
  if (oversight_.observer != nullptr) (*oversight_.observer)({.op = op_.name(), .failed = true});
  for (const ValuePtr& result : results_) result->Set(error);
}

}  // namespace tensoryard
