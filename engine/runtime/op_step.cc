#include "engine/runtime/op_step.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "engine/core/status.h"
#include "engine/memory/residency.h"
#include "engine/runtime/finite_check.h"
#include "engine/runtime/fusion.h"

namespace tensoryard {

OpStep::OpStep(BoundOp op, Values operands, Values results, OpOversight oversight)
    : op_(std::move(op)), results_(std::move(results)), oversight_(std::move(oversight)) {
  inputs = std::move(operands);
  held_bytes = op_.attribute_bytes() + (std::ssize(inputs) * std::int64_t{sizeof(Value)});
}

OpStep::~OpStep() = default;

bool OpStep::WantsToAbsorb() const {
  // Smaller temporaries stay in cache, and cost less than looking ahead would.
  constexpr std::int64_t kFewestElements = 16 * kKiB;
  return can_fuse() && std::ranges::any_of(inputs, [](const ValuePtr& input) {
           return input->get()->element_count() >= kFewestElements;
         });
}

void OpStep::Absorb(std::span<Step* const> following, const Streams& streams) {
  std::vector<OpStep*> steps = {this};
  for (Step* step : following) {
    auto* next = dynamic_cast<OpStep*>(step);
    if (next == nullptr || !next->can_fuse()) break;
    steps.push_back(next);
  }
  const Residency* residency = streams.residency();
  const std::int64_t gpu_bytes =
      residency == nullptr
          ? 0
          : std::min(residency->accelerator().budget().limit(),
                     oversight_.tenant->account.memory(Placement::kAccelerator).limit());
  std::optional<Fused> fused = Fuse(steps, gpu_bytes / 2);
  if (!fused) return;
  for (const ValuePtr& input : inputs) placement_ = std::max(placement_, input->get()->placement());
  for (OpStep* step : std::span(steps).first(fused->length)) {
    step->inputs.clear();
    results_ = std::exchange(step->results_, {});
  }
  fused_ = std::make_unique<Fused>(*std::move(fused));
}

absl::StatusOr<Step::Demand> OpStep::Prepare() {
  if (fused_ != nullptr) {
    cost_ =
        4 * static_cast<double>(fused_->type.element_count()) * static_cast<double>(fused_->length);
  } else if (!results_.empty()) {
    absl::InlinedVector<TensorType, 3> types;
    for (const ValuePtr& input : inputs)
      types.push_back(operands_.emplace_back(*input->get()).type());
    inputs.clear();
    TY_ASSIGN_OR_RETURN(result_types_, op_.Rule(types));
    cost_ = op_.Cost(types, result_types_);
    placement_ = PlacementFor(operands_);
  }
  return Demand{.nanoseconds = cost_, .may_block = placement_ == Placement::kAccelerator};
}

absl::StatusOr<Tensors> OpStep::Compute(Streams& streams) {
  if (results_.empty()) return Tensors();
  if (fused_ == nullptr)
    return op_.Run(streams, operands_, result_types_, /*may_consume=*/!oversight_.check_finite);
  TY_ASSIGN_OR_RETURN(const Executor executor, Executor::Create(streams, placement_));
  absl::StatusOr<Tensor> result = fused_->expression.Evaluate(
      executor, fused_->result, fused_->type.shape, std::span<const Tensor>());
  return result.ok() ? OneResult(std::move(result)) : WithContext(op_.name(), result.status());
}

absl::Status OpStep::Run(Streams& streams) {
  const bool timed = oversight_.observer != nullptr || oversight_.profile != nullptr;
  TY_ASSIGN_OR_RETURN(Tensors tensors, timed ? ComputeTimed(streams) : Compute(streams));
  if (oversight_.check_finite) TY_RETURN_IF_ERROR(CheckFinite(op_, operands_, tensors, streams));
  // Before anyone hears of the results, so that they find the memory free.
  operands_.clear();
  fused_.reset();
  streams.Unpin();
  oversight_.tenant->runs_by_op[op_.index()].fetch_add(1, std::memory_order_relaxed);
  for (std::size_t i = 0; i < results_.size(); ++i) results_[i]->Set(std::move(tensors[i]));
  return absl::OkStatus();
}

absl::StatusOr<Tensors> OpStep::ComputeTimed(Streams& streams) {
  std::string types;
  for (const Tensor& operand : operands_) {
    if (oversight_.profile == nullptr || types.size() > Profile::kMaxOperandText) break;
    absl::StrAppend(&types, types.empty() ? "" : ", ", operand.type());
  }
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
  fused_.reset();
  if (oversight_.observer != nullptr) (*oversight_.observer)({.op = op_.name(), .failed = true});
  for (const ValuePtr& result : results_) result->Set(error);
}

}  // namespace tensoryard
