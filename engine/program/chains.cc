#include "engine/program/chains.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"

namespace tensoryard::program {
namespace {

// A result that is yet to be computed keeps its inputs alive, which must not be for long.
constexpr std::size_t kFarthestReader = 48;

// What is known of the statements that read a value, from a walk backwards.
struct LaterReaders {
  std::size_t last;
  // The statement whose pass computes the results of them all, if there is just one.
  std::optional<std::size_t> sink;
  bool all_fuse = true;
};

}  // namespace

void MarkDeferrals(Block& block, absl::FunctionRef<bool(Slot)> is_captured) {
  absl::flat_hash_map<Slot, LaterReaders> readers;
  // The next statement that a pending result must not outlast: a loop, a branch, or an op that
  // would have to copy a buffer that the result holds.
  std::size_t barrier = block.statements.size();
  for (const Use& use : block.results) readers[use.slot] = {.last = barrier, .all_fuse = false};
  for (std::size_t position = block.statements.size(); position-- > 0;) {
    Statement& statement = block.statements[position];
    const BoundOp* op = statement.op ? &*statement.op : nullptr;
    std::size_t sink = position;
    const auto found = op != nullptr && op->is_elementwise() && !is_captured(statement.results[0])
                           ? readers.find(statement.results[0])
                           : readers.end();
    if (found != readers.end() && found->second.all_fuse &&
        found->second.last <= std::min(barrier, position + kFarthestReader)) {
      statement.deferral = found->second.sink ? Deferral::kAlways : Deferral::kIfCheap;
      sink = found->second.sink.value_or(position);
    }
    for (const Use& use : statement.operands) {
      LaterReaders& known =
          readers.try_emplace(use.slot, LaterReaders{position, sink}).first->second;
      known.all_fuse &= op != nullptr && op->fuses();
      if (known.sink != sink) known.sink.reset();
    }
    if (!statement.blocks.empty() || (op != nullptr && op->consumes())) barrier = position;
  }
}

}  // namespace tensoryard::program
