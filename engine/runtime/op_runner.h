#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "engine/ops/registry.h"
#include "engine/runtime/profile.h"
#include "engine/runtime/step.h"
#include "engine/runtime/tenant.h"

namespace tensoryard {

// Is called for every op that runs or fails, on any thread.
using OpObserver = std::function<void(const OpTiming&)>;

// Says where a session's ops are counted and timed, and whether their results are checked.
struct OpOversight {
  Tenant* tenant;
  const OpObserver* observer;  // This and the profile may be null.
  std::shared_ptr<Profile> profile;
  bool check_finite = false;
};

// Holds the operands of one op at a time, and runs it: timed, checked and counted as the session
// asks.
class OpRunner {
 public:
  // A callback that is shown an elementwise op's expression before it is computed. If it returns
  // true, it has taken the expression, and the op computes nothing.
  using Offer = std::optional<absl::FunctionRef<bool(Expression&)>>;

  explicit OpRunner(OpOversight oversight) : oversight_(std::move(oversight)) {}

  const OpOversight& oversight() const { return oversight_; }
  // Ops are not fused while they are profiled or checked, since each must then be seen by itself.
  bool allows_fusion() const { return oversight_.profile == nullptr && !oversight_.check_finite; }

  // Adds a Tensor as the next operand, by copy or by move.
  template <typename Operand>
  void AddOperand(const BoundOp& op, Operand&& operand) {
    if (takes_expressions(op)) {
      expressions_.emplace_back(std::forward<Operand>(operand));
    } else {
      tensors_.push_back(std::forward<Operand>(operand));
    }
  }
  // Adds an operand that is not yet computed. The op must fuse, and fusion must be allowed.
  void AddPending(Expression&& pending) { expressions_.push_back(std::move(pending)); }

  std::span<const Expression> expressions() const { return expressions_; }
  absl::InlinedVector<TensorType, 3> OperandTypes() const;
  Placement placement() const {
    return std::max(PlacementFor(tensors_), PlacementFor(expressions_));
  }
  Step::Demand DemandOf(const BoundOp& op, double cost) const;

  // Runs the op, and drops the operands if it succeeds. Returns no results if `offer` took them.
  absl::StatusOr<Tensors> Run(const BoundOp& op, const ResultTypes& types, double cost,
                              Streams& streams, Offer offer);
  void DropOperands();

 private:
  // The check for NaN and Inf needs the operands unchanged, so they are then kept as tensors.
  bool takes_expressions(const BoundOp& op) const { return op.fuses() && !oversight_.check_finite; }
  bool AreOperandsAtHand() const;
  bool MustCopyFirstOperand(const BoundOp& op) const;
  absl::StatusOr<Tensors> Compute(const BoundOp& op, const ResultTypes& types, Streams& streams,
                                  Offer offer);
  absl::StatusOr<Tensors> ComputeTimed(const BoundOp& op, const ResultTypes& types, double cost,
                                       Streams& streams, Offer offer);

  const OpOversight oversight_;
  // One of these two holds the operands.
  Expressions expressions_;
  Tensors tensors_;
};

}  // namespace tensoryard
