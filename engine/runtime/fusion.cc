#include "engine/runtime/fusion.h"

#include <algorithm>

namespace tensoryard {
namespace {

// The steps that a pending result may wait behind. It keeps its inputs alive meanwhile, which must
// not be for long, nor stop an assignment from reusing a buffer.
std::vector<OpStep*> WithinReach(std::span<Step* const> following) {
  std::vector<OpStep*> steps;
  for (Step* step : following) {
    auto* next = dynamic_cast<OpStep*>(step);
    if (next == nullptr || !(next->can_fuse() || next->op().is_view())) break;
    steps.push_back(next);
    if (next->op().consumes()) break;
  }
  return steps;
}

std::vector<OpStep*> ReadersAmong(const OpStep& producer, std::span<OpStep* const> steps) {
  const ValuePtr& result = producer.result();
  if (!producer.op().is_elementwise() || result->is_awaited()) return {};
  std::vector<OpStep*> readers;
  std::int64_t holders = 1;
  for (OpStep* step : steps) {
    const std::int64_t uses = std::ranges::count(step->inputs, result);
    if (uses == 0) continue;
    if (!step->can_fuse()) return {};
    readers.push_back(step);
    holders += uses;
  }
  // If nothing else holds the result now, no later command can refer to it either.
  return holders == result.use_count() ? readers : std::vector<OpStep*>();
}

// The step whose pass computes the result of `step`, if pending results are handed on that far.
const OpStep* SinkOf(const OpStep& step, std::span<OpStep* const> steps,
                     std::vector<const OpStep*>& known) {
  const OpStep*& sink = known[std::ranges::find(steps, &step) - steps.begin()];
  if (sink != nullptr) return sink;
  for (const OpStep* reader : ReadersAmong(step, steps)) {
    const OpStep* theirs = SinkOf(*reader, steps, known);
    sink = sink == nullptr || sink == theirs ? theirs : &step;
  }
  return sink = sink == nullptr ? &step : sink;
}

}  // namespace

Readers FindReaders(const OpStep& producer, std::span<Step* const> following) {
  const std::vector<OpStep*> steps = WithinReach(following);
  Readers readers = {.steps = ReadersAmong(producer, steps)};
  if (readers.steps.size() < 2) return readers;
  std::vector<const OpStep*> known(steps.size());
  const OpStep* sink = SinkOf(*readers.steps[0], steps, known);
  readers.share_a_pass = std::ranges::all_of(
      readers.steps, [&](const OpStep* reader) { return SinkOf(*reader, steps, known) == sink; });
  return readers;
}

}  // namespace tensoryard
