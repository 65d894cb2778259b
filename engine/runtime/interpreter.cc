#include "engine/runtime/interpreter.h"

#include <limits>
#include <utility>

#include "engine/backend/thresholds.h"
#include "engine/core/status.h"

namespace tensoryard {
namespace {

using program::Deferral;
using program::Use;

// In nanoseconds: what any statement takes besides its kernels, and how much work may pass between
// two looks at the clock.
constexpr double kStatementOverhead = 250;
constexpr double kBetweenClockReadings = 20e3;

constexpr Step::Demand kWholeCore = {.nanoseconds = std::numeric_limits<double>::infinity()};
constexpr Step::Demand kLaunches = {.may_block = true, .only_launches = true};

std::chrono::microseconds StretchLength() { return std::chrono::microseconds(Threshold(2000, 20)); }

}  // namespace

Interpreter::Interpreter(const program::Program& program, const program::Plan& plan, Tensors inputs,
                         OpOversight oversight, bool has_accelerator)
    : program_(program),
      plan_(plan),
      runner_(std::move(oversight)),
      slots_(program.slot_count),
      // A short program then never leaves the thread that brought its command.
      demand_(has_accelerator ? kLaunches : Step::Demand{.nanoseconds = Step::kSmallWork}) {
  frames_.emplace_back();
  Enter(program.body, std::span(inputs));
}

bool Interpreter::Allows(const Step::Demand& op) const {
  // Each long op on the accelerator must be granted a place there, and so begins a stretch.
  if (op.is_long_launch()) return demand_.is_long_launch();
  if (demand_.only_launches) return op.only_launches || op.nanoseconds <= Step::kSmallWork;
  return unclocked_ + op.nanoseconds <= demand_.nanoseconds;
}

bool Interpreter::IsTimeUp() {
  if (!demand_.only_launches && demand_.nanoseconds <= Step::kSmallWork)
    return unclocked_ > demand_.nanoseconds;
  if (unclocked_ < kBetweenClockReadings) return false;
  unclocked_ = 0;
  return Clock::now() >= stretch_end_;
}

absl::Status Interpreter::RunStretch(Streams& streams) {
  unclocked_ = 0;
  stretch_end_ = Clock::now() + StretchLength();
  for (bool has_progressed = false; !is_finished(); has_progressed = true) {
    TY_RETURN_IF_ERROR(streams.host().CancellationStatus());
    const Frame& frame = frames_.back();
    const bool is_at_end = frame.position == frame.block->statements.size();
    const Statement* statement = is_at_end ? frame.owner : &frame.block->statements[frame.position];
    absl::Status status;
    if (is_at_end || statement->kind != Statement::Kind::kOp) {
      if (IsTimeUp()) break;
      status = is_at_end ? EndBlock(streams) : Begin(*statement, streams);
    } else {
      if (taken_ == nullptr) TY_RETURN_IF_ERROR(TakeOperands(*statement));
      const Step::Demand op = runner_.DemandOf(OpOf(*statement), taken_->cost);
      if (!Allows(op) || IsTimeUp()) {
        demand_ = op.is_long_launch() ? op : op.only_launches ? kLaunches : kWholeCore;
        return absl::OkStatus();
      }
      status = RunOp(*statement, streams);
      if (status.ok() && demand_.is_long_launch()) demand_ = kLaunches;
      unclocked_ += op.nanoseconds;
    }
    streams.EndStep();
    unclocked_ += kStatementOverhead;
    // The queue counts a step's retries, so the one that is short of memory begins a new stretch.
    if (!status.ok() && has_progressed && IsMemoryPressure(status)) break;
    if (!status.ok()) return statement == nullptr ? status : program_.At(*statement, status);
  }
  if (!demand_.only_launches) demand_ = kWholeCore;
  return absl::OkStatus();
}

absl::Status Interpreter::TakeOperands(const Statement& statement) {
  const BoundOp& op = OpOf(statement);
  for (const Use use : statement.operands) {
    auto& slot = slots_[use.slot];
    if (auto* tensor = std::get_if<Tensor>(&slot); tensor != nullptr && !use.is_last) {
      runner_.AddOperand(op, *tensor);
    } else if (tensor != nullptr) {
      runner_.AddOperand(op, std::move(*tensor));
    } else if (!use.is_last) {
      runner_.AddPending(Expression(std::get<Expression>(slot)));
    } else {
      runner_.AddPending(std::move(std::get<Expression>(slot)));
    }
    if (use.is_last) slot.emplace<std::monostate>();
  }
  taken_ = &plan_.ops[statement.number];
  if (!taken_->results.empty()) return absl::OkStatus();
  const auto types = runner_.OperandTypes();
  const absl::StatusOr<ResultTypes> results = op.Rule(types);
  if (!results.ok()) return program_.At(statement, results.status());
  planned_late_ = {.results = *results, .cost = op.Cost(types, *results)};
  for (const Expression& operand : runner_.expressions()) planned_late_.cost += operand.cost();
  taken_ = &planned_late_;
  return absl::OkStatus();
}

absl::Status Interpreter::RunOp(const Statement& statement, Streams& streams) {
  const auto defer = [&](Expression& pending) {
    if (!pending.has_room() || (statement.deferral == Deferral::kIfCheap && !pending.is_cheap()))
      return false;
    slots_[statement.results[0]].emplace<Expression>(std::move(pending));
    return true;
  };
  const bool may_defer = statement.deferral != Deferral::kNever && runner_.allows_fusion();
  // An index that the accelerator finds wrong only later must name its line too.
  const bool names_line = statement.source != 0 && runner_.placement() != Placement::kHost;
  if (names_line) {
    TY_RETURN_IF_ERROR(streams.For(Placement::kAccelerator).status());
    streams.EnterOp(program_.sources[statement.source - 1]);
  }
  absl::StatusOr<Tensors> results = runner_.Run(OpOf(statement), taken_->results, taken_->cost,
                                                streams, may_defer ? defer : OpRunner::Offer());
  if (names_line) streams.LeaveOp();
  if (!results.ok()) return results.status();
  for (std::size_t i = 0; i < results->size(); ++i)
    Put(statement.results[i], std::move((*results)[i]));
  taken_ = nullptr;
  ++frames_.back().position;
  return absl::OkStatus();
}

absl::Status Interpreter::Begin(const Statement& statement, Streams& streams) {
  if (statement.kind == Statement::Kind::kConstant) {
    Put(statement.results[0], Tensor(program_.constants[statement.constant]));
    ++frames_.back().position;
    return absl::OkStatus();
  }
  if (statement.kind == Statement::Kind::kBranch) {
    TY_ASSIGN_OR_RETURN(const bool flag, Read<bool>(statement.operands[0], streams));
    Tensors arguments = Take(statement.operands);
    frames_.push_back({.owner = &statement});
    Enter(statement.blocks[flag ? 0 : 1], std::span(arguments).subspan(1));
    return absl::OkStatus();
  }
  Frame loop = {.block = &between_rounds_, .owner = &statement};
  if (statement.kind == Statement::Kind::kCountedLoop) {
    TY_ASSIGN_OR_RETURN(loop.index, Read<std::int64_t>(statement.operands[0], streams));
    TY_ASSIGN_OR_RETURN(loop.stop, Read<std::int64_t>(statement.operands[1], streams));
  }
  loop.state = Take(statement.operands);
  loop.state.erase(loop.state.begin(), loop.state.end() - statement.results.size());
  frames_.push_back(std::move(loop));
  return absl::OkStatus();
}

absl::Status Interpreter::EndBlock(Streams& streams) {
  Frame& frame = frames_.back();
  const Statement* owner = frame.owner;
  if (frame.block == &between_rounds_) return BeginRound(streams);
  if (owner == nullptr || owner->kind == Statement::Kind::kBranch) {
    Leave(Take(frame.block->results));
  } else if (frame.block == &owner->blocks.back()) {
    TY_RETURN_IF_ERROR(CheckNextState(*owner));
    frame.state = Take(frame.block->results);
    Enter(between_rounds_, {});
  } else {
    TY_ASSIGN_OR_RETURN(const bool goes_on, Read<bool>(frame.block->results[0], streams));
    Take(frame.block->results);
    if (goes_on) {
      Enter(owner->blocks.back(), std::span(frame.state));
    } else {
      Leave(std::move(frame.state));
    }
  }
  return absl::OkStatus();
}

absl::Status Interpreter::CheckNextState(const Statement& loop) const {
  const ResultTypes& wanted = plan_.ops[loop.number].results;
  if (wanted.empty()) return absl::OkStatus();
  ResultTypes next;
  for (const Use use : loop.blocks.back().results)
    next.emplace_back(std::get<Tensor>(slots_[use.slot]).type());
  return program::CheckNextState(wanted, next);
}

absl::Status Interpreter::BeginRound(Streams& streams) {
  Frame& loop = frames_.back();
  const program::Block& first = loop.owner->blocks[0];
  if (loop.owner->kind == Statement::Kind::kWhileLoop) {
    Enter(first, {});
    for (std::size_t i = 0; i < loop.state.size(); ++i) {
      if (first.parameters[i] != program::kUnread) Put(first.parameters[i], Tensor(loop.state[i]));
    }
    return absl::OkStatus();
  }
  if (loop.index >= loop.stop) {
    Leave(std::move(loop.state));
    return absl::OkStatus();
  }
  if (first.parameters[0] != program::kUnread) {
    TY_ASSIGN_OR_RETURN(const Executor host, Executor::Create(streams, Placement::kHost));
    TY_ASSIGN_OR_RETURN(Tensor index, host.Scalar(loop.index, DType::kInt64));
    Put(first.parameters[0], std::move(index));
  }
  ++loop.index;
  Enter(first, std::span(loop.state));
  return absl::OkStatus();
}

void Interpreter::Enter(const program::Block& block, std::span<Tensor> arguments) {
  frames_.back().block = &block;
  frames_.back().position = 0;
  const auto parameters = std::span(block.parameters).last(arguments.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) Put(parameters[i], std::move(arguments[i]));
}

void Interpreter::Leave(Tensors results) {
  const Statement* owner = frames_.back().owner;
  frames_.pop_back();
  if (owner == nullptr) {
    results_ = std::move(results);
    return;
  }
  for (const program::Slot slot : owner->last_captures) slots_[slot].emplace<std::monostate>();
  for (std::size_t i = 0; i < results.size(); ++i) Put(owner->results[i], std::move(results[i]));
  ++frames_.back().position;
}

Tensors Interpreter::Take(std::span<const Use> uses) {
  Tensors tensors;
  tensors.reserve(uses.size());
  for (const Use use : uses) {
    auto& tensor = std::get<Tensor>(slots_[use.slot]);
    if (use.is_last) {
      tensors.push_back(std::move(tensor));
      slots_[use.slot].emplace<std::monostate>();
    } else {
      tensors.push_back(tensor);
    }
  }
  unclocked_ += kStatementOverhead * static_cast<double>(uses.size()) / 8;
  return tensors;
}

void Interpreter::Put(program::Slot slot, Tensor&& tensor) {
  if (slot != program::kUnread) slots_[slot].emplace<Tensor>(std::move(tensor));
}

template <typename T>
absl::StatusOr<T> Interpreter::Read(Use use, Streams& streams) const {
  TY_ASSIGN_OR_RETURN(const Executor host, Executor::Create(streams, Placement::kHost));
  const auto& value = std::get<Tensor>(slots_[use.slot]);
  TY_RETURN_IF_ERROR(program::CheckOneElement(value.type()));
  return host.Read<T>(value);
}

}  // namespace tensoryard
