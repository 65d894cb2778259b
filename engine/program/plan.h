#pragma once

#include <span>
#include <vector>

#include "engine/program/program.h"

namespace tensoryard::program {

// What the ops' rules say of a program whose inputs have given types.
struct Plan {
  struct Op {
    // Empty if an operand's type depends on the data. The rule must then wait until the op runs.
    // For a loop: the types of its state, if only a run can show that the body keeps to them.
    ResultTypes results;
    // Roughly, in nanoseconds.
    double cost = 0;
  };

  // For each statement, by its number.
  std::vector<Op> ops;
  ResultTypes results;
};

// These two checks wait until the program runs, where a type depends on the data.
absl::Status CheckOneElement(const TensorType& type);
absl::Status CheckNextState(const ResultTypes& state, const ResultTypes& next);

// The type in which the program takes a tensor that is given for this input. If that is an integer,
// the caller must check that it holds the values.
absl::StatusOr<TensorType> TypeAsTaken(const Input& input, const TensorType& given);

// Fails as the first op that refuses its operands would. It stops if `host` is cancelled.
absl::StatusOr<Plan> MakePlan(const Program& program, std::span<const TensorType> inputs,
                              const Stream& host);

}  // namespace tensoryard::program
