#include <algorithm>

#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/crosswise.h"
#include "engine/cpu/evaluator.h"
#include "engine/cpu/prefetch.h"

namespace tensoryard::cpu {

absl::Status CpuStream::Elementwise(const ElementwiseArgs& args) {
  if (const std::optional<int> axis = CrosswiseAxis(args))
    return EvaluateByTiles(*this, args, *axis);
  const std::int64_t count = args.walk.count();
  const std::int64_t width = std::min<std::int64_t>(WidestElement(args), 8);
  // Arrays that come from memory get short blocks, so that the reads of all of them overlap. Those
  // that fit the caches get longer ones, since there the cost of each call counts for more.
  const std::int64_t block =
      Threshold((IsWorthStreaming(count * width) ? 2 : 4) * kKiB / width, 32);
  const EvaluationPlan plan(args, block);
  StridedArray out = {static_cast<std::byte*>(args.out), ItemSize(args.result_dtype()),
                      args.out_walk};
  if (out.walk.rank == 0) out.walk.Append({count, {1}});
  // Blocks end where rows do, if those are long enough to pay for a call each.
  const std::int64_t row = args.walk.inner().extent;
  const bool goes_by_rows = plan.has_separate_rows() && row >= Threshold(48, 4);
  // Streaming pays only for long pieces, or for fairly long ones that are whole cache lines.
  const bool has_long_pieces =
      !goes_by_rows || row >= block || (2 * row >= block && row * out.width % kCacheLineBytes == 0);
  // Lines that an input has just brought into the cache are best written there.
  const bool streams =
      IsWorthStreaming(count * out.width) && out.walk.rank == 1 && has_long_pieces &&
      std::none_of(args.inputs, args.inputs + args.input_count,
                   [&](const ExpressionArgs::Input& input) { return input.data == args.out; });
  const std::int64_t weight = std::max<std::int64_t>(out.width, 4 * plan.nanoseconds());
  return ForEachRange(count, weight, [&](std::int64_t begin, std::int64_t total) {
    Evaluator evaluator(plan);
    for (std::int64_t first = begin, length = 0; first < begin + total && !cancelled();
         first += length) {
      length = std::min({block, begin + total - first, goes_by_rows ? row - (first % row) : block});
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
