#include <algorithm>

#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/crosswise.h"
#include "engine/cpu/evaluator.h"
#include "engine/cpu/prefetch.h"

namespace tensoryard::cpu {
namespace {

// Arrays that come from memory get short blocks, so that the reads of all of them overlap. The cost
// of each call counts for more if they fit the caches, or if a block has several rows. A lone step
// in the caches has no intermediate results that must stay in L1.
std::int64_t ElementsInBlock(const ElementwiseArgs& args) {
  const std::int64_t widest = WidestElement(args);
  const std::int64_t width = std::min<std::int64_t>(widest, 8);
  if (IsWorthStreaming(args.walk.count() * width)) {
    const bool has_short_rows = args.walk.inner().extent * width < 2 * kKiB;
    return Threshold((has_short_rows ? 4 : 2) * kKiB / width, 32);
  }
  return Threshold(args.instruction_count == 1 ? 16 * kKiB / widest : 4 * kKiB / width, 32);
}

}  // namespace

absl::Status CpuStream::Elementwise(const ElementwiseArgs& args) {
  if (const std::optional<int> axis = CrosswiseAxis(args))
    return EvaluateByTiles(*this, args, *axis);
  const std::int64_t count = args.walk.count();
  const std::int64_t block = ElementsInBlock(args);
  const EvaluationPlan plan(args, block);
  StridedArray out = {static_cast<std::byte*>(args.out), ItemSize(args.result_dtype()),
                      args.out_walk};
  if (out.walk.rank == 0) out.walk.Append({count, {1}});
  // Lines that an input has just brought into the cache are best written there.
  const bool streams =
      IsWorthStreaming(count * out.width) && out.walk.rank == 1 &&
      std::none_of(args.inputs, args.inputs + args.input_count,
                   [&](const ExpressionArgs::Input& input) { return input.data == args.out; });
  // A result with gaps between its rows is written in place in two cases: the evaluator takes the
  // same rows one by one anyway, or each row is long enough to be a block by itself.
  const bool shares_rows = out.walk.rank > 1 && plan.goes_by_rows() && out.pitch().column == 1 &&
                           out.walk.inner().extent == args.walk.inner().extent;
  const bool is_row_alone =
      out.walk.rank > 1 && !shares_rows && out.walk.inner().extent >= LongRowLength();
  const std::int64_t plane =
      shares_rows ? out.walk.axes[out.walk.rank - 2].extent * out.walk.inner().extent : count;
  // Blocks end where rows do, unless they are streamed, which is quickest for whole cache lines.
  std::int64_t row = plan.goes_by_rows() && !streams ? args.walk.inner().extent : 1;
  if (is_row_alone) row = out.walk.inner().extent;
  const std::int64_t whole_rows = is_row_alone ? row : std::max(block / row * row, row);
  const std::int64_t weight = std::max<std::int64_t>(out.width, 4 * plan.nanoseconds());
  return ForEachRange(count, weight, [&](std::int64_t begin, std::int64_t total) {
    Evaluator evaluator(plan);
    for (std::int64_t first = begin, length = 0; first < begin + total && !cancelled();
         first += length) {
      length = std::min({block, begin + total - first, whole_rows - (first % row)});
      if (shares_rows) {
        length = std::min(length, plane - (first % plane));
        evaluator.WriteRows(first, length, out.At(first), out.pitch().row);
        continue;
      }
      std::byte* const in_place = out.InPlace(first, length);
      const std::byte* values = evaluator.Values(first, length, streams ? nullptr : in_place);
      if (in_place == nullptr) {
        out.Write(first, length, values);
      } else if (streams) {
        StreamBytes(in_place, values, length * out.width);
      }
    }
    if (streams) FinishStreaming();
  });
}

}  // namespace tensoryard::cpu
