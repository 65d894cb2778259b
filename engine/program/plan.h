#pragma once

#include <span>
#include <vector>

#include "engine/program/program.h"

namespace tensoryard::program {

// The result types and costs of a program's ops, for given input types.
struct Plan {
  struct Op {
    // The op's result types. Empty if an operand's type depends on the data, so that the op's rule
    // must wait until the op runs. For a loop, these are the types of its state if only a run can
    // show that the body preserves them.
    ResultTypes results;
    // The estimated time, in nanoseconds.
    double cost = 0;
  };

  // One entry for each statement, indexed by Statement::number.
  std::vector<Op> ops;
  ResultTypes results;
};

// These two checks are made during planning, or at run time if a type depends on the data.
absl::Status CheckOneElement(const TensorType& type);
absl::Status CheckNextState(const ResultTypes& state, const ResultTypes& next);

// Returns the type to which the program converts a tensor that is given for this input. If the
// dtype is an integer, the caller must check that the conversion is exact.
absl::StatusOr<TensorType> TypeAsTaken(const Input& input, const TensorType& given);

// Fails with the error of the first op that refuses its operands. Stops if `host` is cancelled.
absl::StatusOr<Plan> MakePlan(const Program& program, std::span<const TensorType> inputs,
                              const Stream& host);

}  // namespace tensoryard::program
