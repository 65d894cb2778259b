#include "engine/runtime/op_runner.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "engine/core/status.h"
#include "engine/memory/paging.h"
#include "engine/runtime/finite_check.h"

namespace tensoryard {

absl::InlinedVector<TensorType, 3> OpRunner::OperandTypes() const {
  absl::InlinedVector<TensorType, 3> types;
  for (const Tensor& operand : tensors_) types.push_back(operand.type());
  for (const Expression& operand : expressions_) types.push_back(operand.type());
  return types;
}

bool OpRunner::MustCopyFirstOperand(const BoundOp& op) const {
  const Tensor* first = tensors_.empty() ? expressions_[0].tensor() : tensors_.data();
  if (first == nullptr) return true;
  if (!first->is_dense()) return !op.ViewsInPlace(*first);
  if (!op.consumes()) return false;
  // An assignment lets go of the values that it takes from its own target.
  std::int64_t holders = tensors_.empty() ? 0 : 1;
  for (const Expression& operand : expressions_)
    holders += std::ranges::count(operand.inputs(), first->buffer(), &Tensor::buffer);
  return oversight_.check_finite || first->buffer().use_count() > holders || first->is_paged() ||
         !first->fills_buffer();
}

bool OpRunner::AreOperandsAtHand() const {
  return std::ranges::all_of(tensors_, IsAtHand) &&
         std::ranges::all_of(expressions_, [](const Expression& operand) {
           return std::ranges::all_of(operand.inputs(), IsAtHand);
         });
}

Step::Demand OpRunner::DemandOf(const BoundOp& op, double cost) const {
  if (op.may_copy() && MustCopyFirstOperand(op)) {
    const TensorType& first = tensors_.empty() ? expressions_[0].type() : tensors_[0].type();
    cost += 2 * static_cast<double>(first.element_count());
  }
  const bool is_on_accelerator = placement() == Placement::kAccelerator;
  if (cost <= Step::kSmallWork && !op.is_view() && !AreOperandsAtHand())
    return {.nanoseconds = 2 * Step::kSmallWork, .uses_disk = true};
  return {.nanoseconds = cost,
          .may_block = is_on_accelerator,
          .only_launches = is_on_accelerator && !op.uses_host()};
}

absl::StatusOr<Tensors> OpRunner::Run(const BoundOp& op, const ResultTypes& types, double cost,
                                      Streams& streams, Offer offer) {
  const bool timed = oversight_.observer != nullptr || oversight_.profile != nullptr;
  absl::StatusOr<Tensors> results =
      timed ? ComputeTimed(op, types, cost, streams, offer) : Compute(op, types, streams, offer);
  // A bad index may be the true cause of a failure, and bytes on the host must be beyond doubt.
  if (!results.ok() || oversight_.check_finite ||
      std::ranges::any_of(*results, &Tensor::host_data)) {
    if (absl::Status late = streams.ResolveDoubts(); !late.ok()) results = std::move(late);
  }
  if (results.ok() && oversight_.check_finite) {
    if (absl::Status finite = CheckFinite(op, tensors_, *results, streams); !finite.ok())
      results = std::move(finite);
  }
  if (results.ok()) {
    // Before anyone hears of the results, so that they find the memory free.
    DropOperands();
    streams.Unpin();
    oversight_.tenant->runs_by_op[op.index()].fetch_add(1, std::memory_order_relaxed);
  }
  return results;
}

void OpRunner::DropOperands() {
  tensors_.clear();
  expressions_.clear();
}

absl::StatusOr<Tensors> OpRunner::Compute(const BoundOp& op, const ResultTypes& types,
                                          Streams& streams, Offer offer) {
  if (!takes_expressions(op))
    return op.Run(streams, tensors_, types, /*may_consume=*/!oversight_.check_finite);
  if (offer) {
    absl::StatusOr<Expression> pending = op.Pending(streams, expressions_, types);
    TY_RETURN_IF_ERROR(pending.status());
    if ((*offer)(*pending)) return Tensors();
  }
  return op.RunFused(streams, expressions_, types);
}

absl::StatusOr<Tensors> OpRunner::ComputeTimed(const BoundOp& op, const ResultTypes& types,
                                               double cost, Streams& streams, Offer offer) {
  std::string operands;
  if (oversight_.profile != nullptr) {
    for (const TensorType& type : OperandTypes()) {
      if (operands.size() > Profile::kMaxOperandText) break;
      absl::StrAppend(&operands, operands.empty() ? "" : ", ", type);
    }
  }
  auto report = [oversight = oversight_, operands = std::move(operands),
                 timing = OpTiming{op.name(), placement(), std::chrono::steady_clock::now()}](
                    std::chrono::nanoseconds duration) mutable {
    timing.duration = duration;
    if (oversight.observer != nullptr) (*oversight.observer)(timing);
    if (oversight.profile != nullptr) oversight.profile->Add(timing, std::move(operands));
  };
  // The GPU's clock would cost a small op more than it takes, which only a profile is worth.
  const bool by_device = oversight_.profile != nullptr || cost > 1e6;
  TY_ASSIGN_OR_RETURN(Stream * clock, streams.For(by_device ? placement() : Placement::kHost));
  absl::StatusOr<Tensors> results;
  TY_RETURN_IF_ERROR(clock->Timed(
      [&] { return (results = Compute(op, types, streams, offer)).status(); }, std::move(report)));
  return results;
}

}  // namespace tensoryard
