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

// As a program arrives, each slot is defined once. AssignSlots then renumbers them, so that values
// which are never alive together share one.
using Slot = std::uint32_t;
using Slots = absl::InlinedVector<Slot, 4>;
// AssignSlots gives this slot to a value that nothing reads.
inline constexpr Slot kUnread = std::numeric_limits<Slot>::max();

struct Use {
  Slot slot;
  // Whether the value is taken out of its slot, so that its memory can be freed or overwritten.
  bool is_last = false;
};
using Uses = absl::InlinedVector<Use, 3>;

// Whether an elementwise op may leave its result for its readers to compute.
enum class Deferral : std::uint8_t {
  kNever,
  kIfCheap,  // Several passes would each compute it.
  kAlways,   // All its readers end up in one pass.
};

struct Statement;

struct Block {
  Slots parameters;
  std::vector<Statement> statements;
  Uses results;
};

struct Statement {
  enum class Kind : std::uint8_t { kOp, kConstant, kWhileLoop, kCountedLoop, kBranch };

  Kind kind = Kind::kOp;
  Uses operands;
  Slots results;
  std::optional<BoundOp> op;
  // A constant's place in Program::constants.
  std::size_t constant = 0;
  // The condition and the body; the body alone; or the blocks for true and for false.
  std::vector<Block> blocks;
  // Its place in Program::sources, from 1, or zero.
  std::uint32_t source = 0;

  // AssignSlots sets the rest. The statements of all blocks are numbered together, from 0.
  std::uint32_t number = 0;
  Deferral deferral = Deferral::kNever;
  // The values that its blocks are the last to read, which are dropped when it ends.
  Slots last_captures;
};

// Only for a statement that is an op.
inline const BoundOp& OpOf(const Statement& statement) {
  return *statement.op;  // NOLINT(bugprone-unchecked-optional-access)
}

struct Input {
  std::string label;
  // If not empty, each call reads this name, and no operand is given for it.
  std::string stored_name;
  std::optional<TensorType> type;
  bool has_exact_shape = false;
};

struct Program {
  // Puts where the statement came from before the message, if this is an error.
  absl::Status At(const Statement& statement, const absl::Status& status) const {
    if (status.ok() || statement.source == 0) return status;
    return WithContext(sources[statement.source - 1], status);
  }

  std::vector<Input> inputs;
  Block body;
  std::vector<std::string> result_names;
  std::vector<std::string> sources;
  std::vector<Tensor> constants;
  // Roughly, the memory that all this takes besides the constants.
  std::int64_t bytes = 0;

  // AssignSlots sets these two.
  std::size_t slot_count = 0;
  std::size_t statement_count = 0;
};

}  // namespace tensoryard::program
