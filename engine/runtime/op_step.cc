#include "engine/runtime/op_step.h"

#include "engine/core/status.h"

namespace tensoryard {

absl::StatusOr<Step::Demand> OpStep::Prepare() {
  absl::InlinedVector<TensorType, 3> types;
  for (const ValuePtr& input : inputs)
    types.push_back(operands_.emplace_back(*input->get()).type());
  inputs.clear();
  TY_ASSIGN_OR_RETURN(result_types_, op_.Rule(types));
  return Demand{.nanoseconds = op_.Cost(types, result_types_),
                .may_block = PlacementFor(operands_) == Placement::kAccelerator};
}

absl::Status OpStep::Run(Streams& streams) {
  TY_ASSIGN_OR_RETURN(Tensors tensors, op_.Run(streams, operands_, result_types_));
  // Before anyone hears of the results, so that they find the memory free.
  operands_.clear();
  ops_run_.fetch_add(1, std::memory_order_relaxed);
  for (std::size_t i = 0; i < results_.size(); ++i) results_[i]->Set(std::move(tensors[i]));
  return absl::OkStatus();
}

void OpStep::Fail(const absl::Status& error) {
  operands_.clear();
  for (const ValuePtr& result : results_) result->Set(error);
}

}  // namespace tensoryard
