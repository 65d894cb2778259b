#pragma once

// A program: ops, loops and branches over numbered slots. program.proto gives the meaning of each
// kind of statement.

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "engine/ops/registry.h"

namespace tensoryard::program {

inline constexpr std::size_t kMaxStatements = 250'000;
inline constexpr std::int64_t kMaxProgramBytes = 128 * kMiB;
// How deep loops and branches may lie within each other.
inline constexpr int kMaxNesting = 24;

// The number of a variable. In a program as it arrives, each slot is defined once. AssignSlots then
// renumbers them, so that values which are never alive together share a slot.
using Slot = std::uint32_t;
using Slots = absl::InlinedVector<Slot, 4>;
// AssignSlots gives this slot to a value that nothing reads.
inline constexpr Slot kUnread = std::numeric_limits<Slot>::max();

// One read of a slot.
struct Use {
  Slot slot;
  // Whether the value is taken out of its slot, so that its memory can be freed or overwritten.
  bool is_last = false;
};
using Uses = absl::InlinedVector<Use, 3>;

// Whether an elementwise op may leave its result for its readers to compute.
enum class Deferral : std::uint8_t {
  kNever,
  kIfCheap,  // Its readers end up in several passes, each of which would compute it again.
  kAlways,   // All its readers end up in one pass.
};

struct Statement;

// A list of statements: the body of the program, of a loop, or of one side of a branch.
struct Block {
  Slots parameters;
  std::vector<Statement> statements;
  Uses results;
};

// An op, a constant, a loop or a branch. It reads `operands` and defines `results`.
struct Statement {
  enum class Kind : std::uint8_t { kOp, kConstant, kWhileLoop, kCountedLoop, kBranch };

  Kind kind = Kind::kOp;
  Uses operands;
  Slots results;
  std::optional<BoundOp> op;
  // For a constant, its index in Program::constants.
  std::size_t constant = 0;
  // A while loop has its condition and its body, a counted loop has its body, and a branch has the
  // blocks for true and for false.
  std::vector<Block> blocks;
  // The statement's position in Program::sources, counted from 1. Zero means that it has none.
  std::uint32_t source = 0;

  // AssignSlots sets the rest. The statements of all blocks are numbered together, from 0.
  std::uint32_t number = 0;
  Deferral deferral = Deferral::kNever;
  // The slots that the statement's blocks are the last to read. They are cleared when it ends.
  Slots last_captures;
};

// Returns the op of a statement whose kind is kOp.
inline const BoundOp& OpOf(const Statement& statement) {
  return *statement.op;  // NOLINT(bugprone-unchecked-optional-access)
}

// One of the program's parameters.
struct Input {
  std::string label;
  // If this is not empty, each call loads the input from this name, and passes no operand for it.
  std::string stored_name;
  std::optional<TensorType> type;
  bool has_exact_shape = false;
  // Empty unless the program reads the input as a quantized or a sparse matrix.
  std::string mark;
};

// A decoded program.
struct Program {
  // If `status` is an error, puts the statement's source location before its message.
  absl::Status At(const Statement& statement, const absl::Status& status) const {
    if (status.ok() || statement.source == 0) return status;
    return WithContext(sources[statement.source - 1], status);
  }

  std::vector<Input> inputs;
  Block body;
  std::vector<std::string> result_names;
  std::vector<std::string> sources;
  std::vector<Tensor> constants;
  // The estimated memory that the program takes, not counting the constants.
  std::int64_t bytes = 0;

  // AssignSlots sets these two.
  std::size_t slot_count = 0;
  std::size_t statement_count = 0;
};

}  // namespace tensoryard::program
