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

// Hears of every op, on any thread.
using OpObserver = std::function<void(const OpTiming&)>;

// Who is told of a session's ops, and what is checked of them.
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
  // Is shown an elementwise op's result before it is computed. By returning true it takes that
  // over.
  using Offer = std::optional<absl::FunctionRef<bool(Expression&)>>;

  explicit OpRunner(OpOversight oversight) : oversight_(std::move(oversight)) {}

  const OpOversight& oversight() const { return oversight_; }
  // Each op must be seen by itself where they are timed or checked.
  bool allows_fusion() const { return oversight_.profile == nullptr && !oversight_.check_finite; }

  // Takes a Tensor, by copy or by move.
  template <typename Operand>
  void AddOperand(const BoundOp& op, Operand&& operand) {
    if (takes_expressions(op)) {
      expressions_.emplace_back(std::forward<Operand>(operand));
    } else {
      tensors_.push_back(std::forward<Operand>(operand));
    }
  }
  // Only for an op that fuses, where fusion is allowed.
  void AddPending(Expression&& pending) { expressions_.push_back(std::move(pending)); }

  std::span<const Expression> expressions() const { return expressions_; }
  absl::InlinedVector<TensorType, 3> OperandTypes() const;
  Placement placement() const {
    return std::max(PlacementFor(tensors_), PlacementFor(expressions_));
  }
  Step::Demand DemandOf(const BoundOp& op, double cost) const;

  // Gives no results if the offer is taken. It drops the operands, unless it fails.
  absl::StatusOr<Tensors> Run(const BoundOp& op, const ResultTypes& types, double cost,
                              Streams& streams, Offer offer);
  void DropOperands();

 private:
  // A check of the results needs the operands as they were, so it keeps them as tensors.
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
