#pragma once

#include <functional>
#include <memory>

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

// Runs one op and sets its results, of which there are as many as the op names.
class OpStep final : public Step {
 public:
  OpStep(BoundOp op, Values operands, Values results, OpOversight oversight)
      : op_(std::move(op)), results_(std::move(results)), oversight_(std::move(oversight)) {
    inputs = std::move(operands);
    held_bytes = op_.attribute_bytes() + (std::ssize(inputs) * std::int64_t{sizeof(Value)});
  }

  absl::StatusOr<Demand> Prepare() override;
  absl::Status Run(Streams& streams) override;
  void Fail(const absl::Status& error) override;

 private:
  absl::StatusOr<Tensors> RunTimed(Streams& streams);

  const BoundOp op_;
  const Values results_;
  const OpOversight oversight_;
  Tensors operands_;
  ResultTypes result_types_;
  double cost_ = 0;
};

}  // namespace tensoryard
