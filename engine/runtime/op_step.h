#pragma once

#include <atomic>
#include <cstdint>

#include "engine/ops/registry.h"
#include "engine/runtime/step.h"

namespace tensoryard {

// Runs one op and sets its results, of which there are as many as the op names.
class OpStep final : public Step {
 public:
  OpStep(BoundOp op, Values operands, Values results, std::atomic<std::int64_t>& ops_run)
      : op_(std::move(op)), results_(std::move(results)), ops_run_(ops_run) {
    inputs = std::move(operands);
    held_bytes = op_.attribute_bytes() + (std::ssize(inputs) * std::int64_t{sizeof(Value)});
  }

  absl::StatusOr<Demand> Prepare() override;
  absl::Status Run(Streams& streams) override;
  void Fail(const absl::Status& error) override;

 private:
  const BoundOp op_;
  const Values results_;
  std::atomic<std::int64_t>& ops_run_;
  Tensors operands_;
  ResultTypes result_types_;
};

}  // namespace tensoryard
