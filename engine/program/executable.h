#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/core/mutex.h"
#include "engine/program/plan.h"

namespace tensoryard::program {

// Reads a program from its bytes. The constants are allocated through `host`.
using Decoder = absl::StatusOr<Program> (*)(std::span<const std::byte> bytes, const Executor& host);

// A checked program, with its plans for the operand types that it was last called with. It is kept
// with the buffer that it was read from, and its memory counts as its tenant's. Thread-safe.
class Executable final : public Buffer::Interpretation {
 public:
  using PlanPtr = std::shared_ptr<const Plan>;

  // Null unless this tensor has been decoded before.
  static std::shared_ptr<Executable> Find(const Tensor& tensor);
  static absl::StatusOr<std::shared_ptr<Executable>> Decode(const Tensor& tensor, Decoder decoder,
                                                            Streams& streams);

  Executable(Program program, tensoryard::Block reservation)
      : program_(std::move(program)), reservation_(std::move(reservation)) {}

  const Program& program() const { return program_; }

  // Null unless it has a plan for these types.
  PlanPtr FindPlan(const std::vector<TensorType>& inputs);
  absl::StatusOr<PlanPtr> AddPlan(const std::vector<TensorType>& inputs, Stream& host);

 private:
  struct KeptPlan {
    std::vector<TensorType> inputs;
    Plan plan;
    tensoryard::Block reservation;
  };

  const Program program_;
  // Memory that is never touched. It stands in the budgets for what the program takes from the
  // heap.
  const tensoryard::Block reservation_;
  Mutex mutex_;
  // The most recently used comes last.
  std::vector<std::shared_ptr<const KeptPlan>> plans_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard::program
