#include "engine/cpu/partial_totals.h"

#include <algorithm>

#include "engine/cpu/converter.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/row_copy.h"

namespace tensoryard::cpu {
namespace {

constexpr std::int64_t kStateBytes = PartialTotals::kStateBytes;
static_assert(kStateBytes == Totals::kMostParts * sizeof(double));

void LoadStates(const ReduceLoops& loops, const void* states, std::int64_t first,
                std::int64_t lanes, Totals& totals) {
  const std::byte* from = static_cast<const std::byte*>(states) + (first * kStateBytes);
  for (int p = 0; p < loops.parts; ++p) {
    CopyRectangle(loops.part_bytes, lanes, 1, totals.parts[p], {1, 1},
                  from + (p * loops.part_bytes), {kStateBytes / loops.part_bytes, 1});
  }
}

}  // namespace

void SaveStates(const ReduceLoops& loops, const Totals& totals, std::int64_t first,
                std::int64_t lanes, void* states) {
  std::byte* to = static_cast<std::byte*>(states) + (first * kStateBytes);
  for (int p = 0; p < loops.parts; ++p) {
    CopyRectangle(loops.part_bytes, lanes, 1, to + (p * loops.part_bytes),
                  {kStateBytes / loops.part_bytes, 1}, totals.parts[p], {1, 1});
  }
}

absl::Status CpuStream::MergeTotals(const PartialTotals& totals, const void* later_states) {
  const ReduceLoops loops = ReduceLoopsFor(totals.reduction, totals.term_dtype);
  Totals earlier;
  Totals later;
  for (std::int64_t first = 0; first < totals.count; first += kEvaluatedBlock) {
    const std::int64_t lanes = std::min<std::int64_t>(kEvaluatedBlock, totals.count - first);
    LoadStates(loops, totals.states, first, lanes, earlier);
    LoadStates(loops, later_states, first, lanes, later);
    loops.merge(earlier, lanes, later, 0, totals.length);
    SaveStates(loops, earlier, first, lanes, totals.states);
  }
  return CancellationStatus();
}

absl::Status CpuStream::FinishTotals(const PartialTotals& totals, Finishing finishing,
                                     DType out_dtype, void* out) {
  const ReduceLoops loops = ReduceLoopsFor(totals.reduction, totals.term_dtype);
  const Converter round(out_dtype, loops.result_dtype);
  ReduceArgs args;
  args.reduction = totals.reduction;
  args.finishing = finishing;
  args.length = totals.length;
  args.out_dtype = out_dtype;
  Totals states;
  for (std::int64_t first = 0; first < totals.count; first += kEvaluatedBlock) {
    const std::int64_t lanes = std::min<std::int64_t>(kEvaluatedBlock, totals.count - first);
    LoadStates(loops, totals.states, first, lanes, states);
    loops.WriteResults(static_cast<std::byte*>(out) + (first * ItemSize(out_dtype)), lanes, states,
                       args, round);
  }
  return CancellationStatus();
}

}  // namespace tensoryard::cpu
