#pragma once

#include <chrono>
#include <variant>
#include <vector>

#include "engine/program/plan.h"
#include "engine/runtime/op_runner.h"

namespace tensoryard {

// One run of a planned program. It runs in short *stretches*, between which the thread is free for
// other work. The program and the plan must outlive the interpreter.
class Interpreter {
 public:
  Interpreter(const program::Program& program, const program::Plan& plan, Tensors inputs,
              OpOversight oversight, bool has_accelerator);

  // The resources that the next stretch needs.
  const Step::Demand& demand() const { return demand_; }
  // Runs for a few milliseconds, or until an op needs more than demand() asked for. After a failure
  // from memory pressure it can be called again.
  absl::Status RunStretch(Streams& streams);

  bool is_finished() const { return frames_.empty(); }
  // Valid once the program has finished.
  Tensors& results() { return results_; }

 private:
  using Clock = std::chrono::steady_clock;
  using Statement = program::Statement;

  // A block that is running.
  struct Frame {
    const program::Block* block = nullptr;
    // The loop or branch that the block belongs to. Null for the program's body.
    const Statement* owner = nullptr;
    std::size_t position = 0;
    // A counted loop's next index, and the one that it stops at.
    std::int64_t index = 0;
    std::int64_t stop = 0;
    // A loop's state. It moves into the body's parameters while the body runs.
    Tensors state;
  };

  // Passes the statement's operands to `runner_`, and sets `taken_`.
  absl::Status TakeOperands(const Statement& statement);
  // These five change nothing if they fail.
  absl::Status RunOp(const Statement& statement, Streams& streams);
  absl::Status Begin(const Statement& statement, Streams& streams);
  absl::Status EndBlock(Streams& streams);
  absl::Status BeginRound(Streams& streams);
  absl::Status CheckNextState(const Statement& loop) const;

  // Starts a block in the innermost frame. The arguments move into its last parameters.
  void Enter(const program::Block& block, std::span<Tensor> arguments);
  // Ends the innermost frame, and the loop or branch that owns it.
  void Leave(Tensors results);

  Tensors Take(std::span<const program::Use> uses);
  void Put(program::Slot slot, Tensor&& tensor);
  template <typename T>
  absl::StatusOr<T> Read(program::Use use, Streams& streams) const;

  bool Allows(const Step::Demand& op) const;
  bool IsTimeUp();

  const program::Program& program_;
  const program::Plan& plan_;
  OpRunner runner_;
  std::vector<std::variant<std::monostate, Tensor, Expression>> slots_;
  std::vector<Frame> frames_;
  // A loop's frame points to this empty block before each iteration.
  const program::Block between_rounds_;
  Tensors results_;

  // The result types and cost of the op whose operands `runner_` holds. Null if it holds none.
  const program::Plan::Op* taken_ = nullptr;
  // What `taken_` points to for an op whose types were not known until it was reached.
  program::Plan::Op planned_late_;

  Step::Demand demand_;
  // The estimated nanoseconds of work since the clock was last read, or the stretch began.
  double unclocked_ = 0;
  Clock::time_point stretch_end_;
};

}  // namespace tensoryard
