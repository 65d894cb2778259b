#pragma once

#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "engine/ops/registry.h"
#include "engine/runtime/profile.h"
#include "engine/runtime/step.h"
#include "engine/runtime/tenant.h"

namespace tensoryard {

class OpStep;

// The later steps that read a result.
struct Readers {
  std::vector<OpStep*> steps;
  // Whether they all end up in one pass, which would compute the result only once.
  bool share_a_pass = true;
};

// Hears of every op, on any thread.
using OpObserver = std::function<void(const OpTiming&)>;

// Who is told of a session's ops, and what is checked of them.
struct OpOversight {
  Tenant* tenant;
  const OpObserver* observer;  // This and the profile may be null.
  std::shared_ptr<Profile> profile;
  bool check_finite = false;
};

// Runs one op and sets its results, of which there are as many as the op names.
class OpStep final : public Step {
 public:
  OpStep(BoundOp op, Values operands, Values results, OpOversight oversight);

  bool WantsToLookAhead() const override;
  void LookAhead(std::span<Step* const> following) override;
  absl::StatusOr<Demand> Prepare() override;
  absl::Status Run(Streams& streams) override;
  void Fail(const absl::Status& error) override;

  const BoundOp& op() const { return op_; }
  const ValuePtr& result() const { return results_[0]; }
  // Each op must be seen by itself where they are timed or checked.
  bool can_fuse() const {
    return op_.fuses() && oversight_.profile == nullptr && !oversight_.check_finite;
  }

 private:
  // A check of the results needs the operands as they were, so it keeps them as tensors.
  bool has_expressions() const { return op_.fuses() && !oversight_.check_finite; }
  // Takes an earlier step's pending result in place of its value, whose `inputs` become null.
  void Receive(const ValuePtr& value, const Expression& pending);
  bool IsWorthHandingOn(const Expression& pending) const;
  // Gives no results if it hands its expression on.
  absl::StatusOr<Tensors> Compute(Streams& streams);
  absl::StatusOr<Tensors> ComputeTimed(Streams& streams);

  const BoundOp op_;
  const Values results_;
  const OpOversight oversight_;
  // What earlier steps have handed over, each with its position among the operands.
  std::vector<std::pair<std::size_t, Expression>> received_;
  // One of these two holds the operands.
  Expressions expressions_;
  Tensors operands_;
  ResultTypes result_types_;
  Readers readers_;
  Placement placement_ = Placement::kHost;
  double cost_ = 0;
};

}  // namespace tensoryard
