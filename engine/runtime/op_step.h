#pragma once

#include <functional>
#include <memory>

#include "engine/ops/registry.h"
#include "engine/runtime/profile.h"
#include "engine/runtime/step.h"
#include "engine/runtime/tenant.h"

namespace tensoryard {

struct Fused;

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
  ~OpStep() override;

  bool WantsToAbsorb() const override;
  void Absorb(std::span<Step* const> following, const Streams& streams) override;
  absl::StatusOr<Demand> Prepare() override;
  absl::Status Run(Streams& streams) override;
  void Fail(const absl::Status& error) override;

  const BoundOp& op() const { return op_; }
  const ValuePtr& result() const { return results_[0]; }

 private:
  // Each op must be seen by itself where they are timed or checked.
  bool can_fuse() const {
    return op_.is_elementwise() && oversight_.profile == nullptr && !oversight_.check_finite;
  }
  absl::StatusOr<Tensors> Compute(Streams& streams);
  absl::StatusOr<Tensors> ComputeTimed(Streams& streams);

  const BoundOp op_;
  // None once an earlier step has taken this one's work over.
  Values results_;
  const OpOversight oversight_;
  Tensors operands_;
  ResultTypes result_types_;
  std::unique_ptr<Fused> fused_;
  Placement placement_ = Placement::kHost;
  double cost_ = 0;
};

}  // namespace tensoryard
