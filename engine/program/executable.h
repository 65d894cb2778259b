#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/core/mutex.h"
#include "engine/program/plan.h"

namespace tensoryard::program {

// Reads a program from its bytes. The constants are allocated through `host`.
using Decoder = absl::StatusOr<Program> (*)(std::span<const std::byte> bytes, const Executor& host);

// A checked program, with its plans for the operand types that it was last called with. It is
// cached with the buffer that it was read from, and its tenant is charged for its memory.
// Thread-safe.
class Executable final : public Buffer::Interpretation {
 public:
  using PlanPtr = std::shared_ptr<const Plan>;

  // Returns the cached program, or null if this tensor has not been decoded before.
  static std::shared_ptr<Executable> Find(const Tensor& tensor);
  static absl::StatusOr<std::shared_ptr<Executable>> Decode(const Tensor& tensor, Decoder decoder,
                                                            Streams& streams);

  Executable(Program program, tensoryard::Block reservation)
      : program_(std::move(program)), reservation_(std::move(reservation)) {}

  const Program& program() const { return program_; }

  // Returns null if no plan is cached for these types.
  PlanPtr FindPlan(const std::vector<TensorType>& inputs);
  absl::StatusOr<PlanPtr> AddPlan(const std::vector<TensorType>& inputs, Stream& host);

 private:
  struct KeptPlan {
    std::vector<TensorType> inputs;
    Plan plan;
    tensoryard::Block reservation;
  };

  const Program program_;
  // An allocation that is never touched. It charges the budgets for the program's heap memory.
  const tensoryard::Block reservation_;
  Mutex mutex_;
  // The most recently used plan comes last.
  std::vector<std::shared_ptr<const KeptPlan>> plans_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard::program
