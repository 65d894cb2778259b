#include "engine/runtime/op_step.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "engine/backend/thresholds.h"
#include "engine/core/status.h"
#include "engine/runtime/finite_check.h"
#include "engine/runtime/fusion.h"

namespace tensoryard {

OpStep::OpStep(BoundOp op, Values operands, Values results, OpOversight oversight)
    : op_(std::move(op)), results_(std::move(results)), oversight_(std::move(oversight)) {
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
  absl::InlinedVector<TensorType, 3> types;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr) {
      const auto position = &decltype(received_)::value_type::first;
      expressions_.push_back(std::move(std::ranges::find(received_, i, position)->second));
      cost_ += expressions_.back().cost();
    } else if (has_expressions()) {
      expressions_.emplace_back(*inputs[i]->get());
    } else {
      operands_.push_back(*inputs[i]->get());
    }
    types.push_back(has_expressions() ? expressions_.back().type() : operands_.back().type());
  }
  inputs.clear();
  received_.clear();
  TY_ASSIGN_OR_RETURN(result_types_, op_.Rule(types));
  cost_ += op_.Cost(types, result_types_);
  placement_ = std::max(PlacementFor(operands_), PlacementFor(expressions_));
  if (!readers_.steps.empty() && placement_ == Placement::kHost) {
    const std::optional<Expression> pending = op_.PendingAtNoCost(expressions_, result_types_);
    if (pending && IsWorthHandingOn(*pending)) cost_ = 0;
  }
  const bool is_on_accelerator = placement_ == Placement::kAccelerator;
  return Demand{.nanoseconds = cost_,
                .may_block = is_on_accelerator,
                .only_launches = is_on_accelerator && !op_.uses_host()};
}

absl::StatusOr<Tensors> OpStep::Compute(Streams& streams) {
  if (!has_expressions())
    return op_.Run(streams, operands_, result_types_, /*may_consume=*/!oversight_.check_finite);
  if (!readers_.steps.empty()) {
    TY_ASSIGN_OR_RETURN(const Expression pending,
                        op_.Pending(streams, expressions_, result_types_));
    if (IsWorthHandingOn(pending)) {
      for (OpStep* reader : readers_.steps) reader->Receive(result(), pending);
      return Tensors();
    }
  }
  return op_.RunFused(streams, expressions_, result_types_);
}

absl::Status OpStep::Run(Streams& streams) {
  const bool timed = oversight_.observer != nullptr || oversight_.profile != nullptr;
  absl::StatusOr<Tensors> computed = timed ? ComputeTimed(streams) : Compute(streams);
  // A bad index may be the true cause of a failure, and bytes on the host must be beyond doubt.
  if (!computed.ok() || oversight_.check_finite ||
      std::ranges::any_of(*computed, &Tensor::host_data))
    TY_RETURN_IF_ERROR(streams.ResolveDoubts());
  TY_ASSIGN_OR_RETURN(Tensors tensors, std::move(computed));
  if (oversight_.check_finite) TY_RETURN_IF_ERROR(CheckFinite(op_, operands_, tensors, streams));
  // Before anyone hears of the results, so that they find the memory free.
  operands_.clear();
  expressions_.clear();
  streams.Unpin();
  oversight_.tenant->runs_by_op[op_.index()].fetch_add(1, std::memory_order_relaxed);
  for (std::size_t i = 0; i < tensors.size(); ++i) results_[i]->Set(std::move(tensors[i]));
  return absl::OkStatus();
}

absl::StatusOr<Tensors> OpStep::ComputeTimed(Streams& streams) {
  std::string types;
  const auto describe = [&](const auto& operands) {
    for (const auto& operand : operands) {
      if (oversight_.profile == nullptr || types.size() > Profile::kMaxOperandText) break;
      absl::StrAppend(&types, types.empty() ? "" : ", ", operand.type());
    }
  };
  describe(operands_);
  describe(expressions_);
  auto report = [oversight = oversight_, types = std::move(types),
                 timing = OpTiming{op_.name(), placement_, std::chrono::steady_clock::now()}](
                    std::chrono::nanoseconds duration) mutable {
    timing.duration = duration;
    if (oversight.observer != nullptr) (*oversight.observer)(timing);
    if (oversight.profile != nullptr) oversight.profile->Add(timing, std::move(types));
  };
  // The GPU's clock would cost a small op more than it takes, which only a profile is worth.
  const bool by_device = oversight_.profile != nullptr || cost_ > 1e6;
  TY_ASSIGN_OR_RETURN(Stream * clock, streams.For(by_device ? placement_ : Placement::kHost));
  absl::StatusOr<Tensors> tensors;
  TY_RETURN_IF_ERROR(
      clock->Timed([&] { return (tensors = Compute(streams)).status(); }, std::move(report)));
  return tensors;
}

void OpStep::Fail(const absl::Status& error) {
  operands_.clear();
  expressions_.clear();
  received_.clear();
  if (oversight_.observer != nullptr) (*oversight_.observer)({.op = op_.name(), .failed = true});
  for (const ValuePtr& result : results_) result->Set(error);
}

}  // namespace tensoryard
