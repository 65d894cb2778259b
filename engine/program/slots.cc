#include "engine/program/slots.h"

#include <ranges>

#include "absl/container/flat_hash_map.h"
#include "engine/core/status.h"
#include "engine/program/chains.h"

namespace tensoryard::program {
namespace {

absl::Status CheckBlock(const Block& block, std::size_t parameters, std::size_t results) {
  if (block.parameters.size() == parameters && block.results.size() == results)
    return absl::OkStatus();
  return InvalidArgument("a block must take %d values and give %d, but takes %d and gives %d",
                         parameters, results, block.parameters.size(), block.results.size());
}

absl::Status CheckCounts(const Statement& statement) {
  const std::size_t operands = statement.operands.size();
  const std::size_t results = statement.results.size();
  switch (statement.kind) {
    case Statement::Kind::kOp: return OpOf(statement).ExpectResults(results);
    case Statement::Kind::kConstant:
      if (operands == 0 && results == 1) return absl::OkStatus();
      break;
    case Statement::Kind::kWhileLoop:
      if (operands != results) break;
      TY_RETURN_IF_ERROR(CheckBlock(statement.blocks[0], results, 1));
      return CheckBlock(statement.blocks[1], results, results);
    case Statement::Kind::kCountedLoop:
      if (operands != results + 2) break;
      return CheckBlock(statement.blocks[0], results + 1, results);
    case Statement::Kind::kBranch:
      if (operands == 0) break;
      TY_RETURN_IF_ERROR(CheckBlock(statement.blocks[0], operands - 1, results));
      return CheckBlock(statement.blocks[1], operands - 1, results);
  }
  return InvalidArgument("a statement of this kind cannot have %d operands and %d results",
                         operands, results);
}

// Positions count a block's statements from 0, and its results come after the last of them.
struct Lifetime {
  static constexpr std::int64_t kNever = -1;

  // How many blocks enclose the one that defines the value.
  std::size_t depth;
  bool is_visible = true;
  // Where that block last reads the value, and where a block nested in it last does.
  std::int64_t last_read = kNever;
  std::int64_t last_capture = kNever;
  Slot slot = kUnread;
};

// Numbers the values from 0, puts those numbers in place of the slots, and notes their lifetimes.
class LifetimeFinder {
 public:
  explicit LifetimeFinder(Program& program) : program_(program) {}

  absl::Status Visit(Block& block) {
    positions_.push_back(0);
    TY_RETURN_IF_ERROR(Define(block.parameters));
    for (Statement& statement : block.statements) {
      TY_RETURN_IF_ERROR(Visit(statement));
      ++positions_.back();
    }
    TY_RETURN_IF_ERROR(Read(block.results));
    positions_.pop_back();
    Hide(block.parameters);
    for (const Statement& statement : block.statements) Hide(statement.results);
    return absl::OkStatus();
  }

  std::vector<Lifetime> lifetimes;

 private:
  absl::Status Visit(Statement& statement) {
    statement.number = static_cast<std::uint32_t>(program_.statement_count++);
    absl::Status status = CheckCounts(statement);
    status.Update(Read(statement.operands));
    if (!status.ok()) return program_.At(statement, status);
    for (Block& block : statement.blocks) TY_RETURN_IF_ERROR(Visit(block));
    return Define(statement.results);
  }

  absl::Status Define(Slots& slots) {
    for (Slot& slot : slots) {
      const auto value = static_cast<Slot>(lifetimes.size());
      if (!values_.try_emplace(slot, value).second)
        return InvalidArgument("slot %d is defined twice", slot);
      lifetimes.push_back({.depth = positions_.size() - 1});
      slot = value;
    }
    return absl::OkStatus();
  }

  absl::Status Read(Uses& uses) {
    for (Use& use : uses) {
      const auto found = values_.find(use.slot);
      if (found == values_.end() || !lifetimes[found->second].is_visible)
        return InvalidArgument("slot %d is read where it is not defined", use.slot);
      use.slot = found->second;
      Lifetime& lifetime = lifetimes[use.slot];
      lifetime.last_read = positions_[lifetime.depth];
      if (lifetime.depth + 1 < positions_.size()) lifetime.last_capture = lifetime.last_read;
    }
    return absl::OkStatus();
  }

  void Hide(const Slots& values) {
    for (const Slot value : values) lifetimes[value].is_visible = false;
  }

  Program& program_;
  absl::flat_hash_map<Slot, Slot> values_;
  // The position that has been reached in each open block, outermost first.
  std::vector<std::int64_t> positions_;
};

// Puts slots in place of the values' numbers, and marks the last uses.
class SlotAssigner {
 public:
  explicit SlotAssigner(std::vector<Lifetime> lifetimes) : lifetimes_(std::move(lifetimes)) {}

  void Visit(Block& block, std::size_t depth) {
    MarkDeferrals(block, [&](Slot value) { return lifetimes_[value].last_capture >= 0; });
    Define(block, block.parameters);
    std::int64_t position = 0;
    for (Statement& statement : block.statements) {
      Read(statement.operands, depth, position++);
      for (Block& nested : statement.blocks) Visit(nested, depth + 1);
      free_.insert(free_.end(), statement.last_captures.begin(), statement.last_captures.end());
      Define(block, statement.results);
    }
    Read(block.results, depth, position);
  }

  std::size_t slot_count() const { return slot_count_; }

 private:
  void Define(Block& block, Slots& values) {
    for (Slot& value : values) {
      Lifetime& lifetime = lifetimes_[value];
      if (lifetime.last_read != Lifetime::kNever) {
        if (free_.empty()) free_.push_back(slot_count_++);
        lifetime.slot = free_.back();
        free_.pop_back();
        if (lifetime.last_capture == lifetime.last_read)
          block.statements[lifetime.last_read].last_captures.push_back(lifetime.slot);
      }
      value = lifetime.slot;
    }
  }

  // Of a value that is read twice here, only the later use is its last.
  void Read(Uses& uses, std::size_t depth, std::int64_t position) {
    for (Use& use : std::views::reverse(uses)) {
      Lifetime& lifetime = lifetimes_[use.slot];
      use = {.slot = lifetime.slot,
             .is_last = lifetime.depth == depth && lifetime.last_read == position &&
                        lifetime.last_capture != position};
      if (!use.is_last) continue;
      lifetime.last_read = Lifetime::kNever;
      free_.push_back(use.slot);
    }
  }

  std::vector<Lifetime> lifetimes_;
  std::vector<Slot> free_;
  Slot slot_count_ = 0;
};

}  // namespace

absl::Status AssignSlots(Program& program) {
  TY_RETURN_IF_ERROR(CheckBlock(program.body, program.inputs.size(), program.result_names.size()));
  LifetimeFinder finder(program);
  TY_RETURN_IF_ERROR(finder.Visit(program.body));
  SlotAssigner assigner(std::move(finder.lifetimes));
  assigner.Visit(program.body, 0);
  program.slot_count = assigner.slot_count();
  return absl::OkStatus();
}

}  // namespace tensoryard::program
