#include "engine/runtime/op_step.h"

#include <algorithm>

#include "engine/backend/thresholds.h"
#include "engine/core/status.h"
#include "engine/runtime/fusion.h"

namespace tensoryard {

OpStep::OpStep(BoundOp op, Values operands, Values results, OpOversight oversight)
    : op_(std::move(op)), results_(std::move(results)), runner_(std::move(oversight)) {
  inputs = std::move(operands);
  held_bytes = op_.attribute_bytes() + (std::ssize(inputs) * std::int64_t{sizeof(Value)});
}

bool OpStep::WantsToLookAhead() const {
  if (!can_fuse() || !op_.is_elementwise()) return false;
  // Smaller temporaries stay in cache, and cost less than looking ahead would. Operands that
  // broadcast may give as many elements as the product of their own.
  const auto fewest = static_cast<double>(Threshold(16 * kKiB, 1));
  double most = 1;
  const Shape* last = nullptr;
  for (const ValuePtr& input : inputs) {
    if (input == nullptr) return true;
    const Tensor& operand = *input->get();
    if (last == nullptr || *last != operand.shape())
      most *= static_cast<double>(operand.element_count());
    last = &operand.shape();
  }
  return most >= fewest;
}

void OpStep::LookAhead(std::span<Step* const> following) {
  readers_ = FindReaders(*this, following);
}

void OpStep::Receive(const ValuePtr& value, const Expression& pending) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] != value) continue;
    inputs[i] = nullptr;
    received_.emplace_back(i, pending);
  }
}

bool OpStep::IsWorthHandingOn(const Expression& pending) const {
  return pending.has_room() && (readers_.share_a_pass || pending.is_cheap());
}

absl::StatusOr<Step::Demand> OpStep::Prepare() {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] != nullptr) {
      runner_.AddOperand(op_, *inputs[i]->get());
      continue;
    }
    const auto position = &decltype(received_)::value_type::first;
    Expression& pending = std::ranges::find(received_, i, position)->second;
    cost_ += pending.cost();
    runner_.AddPending(std::move(pending));
  }
  inputs.clear();
  received_.clear();
  const auto types = runner_.OperandTypes();
  TY_ASSIGN_OR_RETURN(result_types_, op_.Rule(types));
  cost_ += op_.Cost(types, result_types_);
  if (!readers_.steps.empty() && runner_.placement() == Placement::kHost) {
    const std::optional<Expression> pending =
        op_.PendingAtNoCost(runner_.expressions(), result_types_);
    if (pending && IsWorthHandingOn(*pending)) cost_ = 0;
  }
  return runner_.DemandOf(op_, cost_);
}

absl::Status OpStep::Run(Streams& streams) {
  const auto hand_on = [&](const Expression& pending) {
    if (!IsWorthHandingOn(pending)) return false;
    for (OpStep* reader : readers_.steps) reader->Receive(result(), pending);
    return true;
  };
  TY_ASSIGN_OR_RETURN(Tensors tensors,
                      runner_.Run(op_, result_types_, cost_, streams,
                                  readers_.steps.empty() ? OpRunner::Offer() : hand_on));
  for (std::size_t i = 0; i < tensors.size(); ++i) results_[i]->Set(std::move(tensors[i]));
  return absl::OkStatus();
}

void OpStep::Fail(const absl::Status& error) {
  runner_.DropOperands();
  received_.clear();
  if (const OpObserver* observer = runner_.oversight().observer)
    (*observer)({.op = op_.name(), .failed = true});
  for (const ValuePtr& result : results_) result->Set(error);
}

}  // namespace tensoryard
