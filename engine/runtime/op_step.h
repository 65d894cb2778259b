#pragma once

#include <utility>
#include <vector>

#include "engine/runtime/op_runner.h"

namespace tensoryard {

class OpStep;

// The later steps that read a result.
struct Readers {
  std::vector<OpStep*> steps;
  // Whether the steps all fuse into one pass, which would compute the result only once.
  bool share_a_pass = true;
};

// The step that runs one op and sets its results. There is a value for each of the op's result
// names.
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
  bool can_fuse() const { return op_.fuses() && runner_.allows_fusion(); }

 private:
  // Takes an earlier step's uncomputed result in place of `value`, whose entries in `inputs` become
  // null.
  void Receive(const ValuePtr& value, const Expression& pending);
  bool IsWorthHandingOn(const Expression& pending) const;

  const BoundOp op_;
  const Values results_;
  OpRunner runner_;
  // The expressions that earlier steps have handed over, each with its position among the operands.
  std::vector<std::pair<std::size_t, Expression>> received_;
  ResultTypes result_types_;
  Readers readers_;
  double cost_ = 0;
};

}  // namespace tensoryard
