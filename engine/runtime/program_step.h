#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "engine/program/executable.h"
#include "engine/runtime/op_runner.h"

namespace tensoryard {

// The names and types of the results that a program will give.
struct ProgramResults {
  std::span<const std::string> names;
  const ResultTypes& types;
};

// A request to run a program.
struct ProgramCall {
  // The tensor that holds the program's bytes, and the function that decodes them.
  ValuePtr program;
  // The name that the tensor was loaded from, if the call gave one.
  std::string stored_as;
  program::Decoder decoder;
  Values operands;
  // The marks of some operands, by position. The others are taken to be what the program expects.
  std::map<std::size_t, std::string> marks;
  // Called once: just before the program starts, or with the error that stops it from starting. It
  // returns the values that are to hold the results or that error. If it returns the wrong number
  // of values, the program does not run.
  absl::AnyInvocable<Values(const absl::StatusOr<ProgramResults>&)> on_start;
  // Whether `on_start` reports an error to the client, so that the next Sync need not.
  bool reports_start = false;
  // If this is set and becomes true, the program stops with CANCELLED.
  std::shared_ptr<const std::atomic<bool>> is_abandoned;
};

// Decodes the program, loads the names that it reads, plans it and runs it, giving way to other
// sessions as it goes.
std::unique_ptr<Step> ProgramStep(ProgramCall call, OpOversight oversight, bool has_accelerator);

}  // namespace tensoryard
