#pragma once

// The innermost loops of reductions, which work on many reducer States side by side.

#include <array>
#include <cstddef>
#include <cstdint>

#include "engine/backend/kernel_args.h"
#include "engine/cpu/evaluator.h"
#include "engine/cpu/prefetch.h"

namespace tensoryard::cpu {

// Room for a State in each of kEvaluatedBlock lanes. Each part of the States is an array.
struct alignas(64) Totals {
  static constexpr int kMostParts = 4;
  // The extra cache line keeps the parts out of each other's cache sets.
  std::byte parts[kMostParts][(8 * kEvaluatedBlock) + 64];
};

// Dense rows of terms that follow one another. Each row's total goes to a lane of its own.
struct RowRun {
  const void* terms;
  std::int64_t lane;   // The lane of the first row.
  std::int64_t index;  // The index of the first term of each row.
};

// The loops for one reduction and one dtype. They combine terms in the same order on every
// processor.
struct ReduceLoops {
  // Merges rows of lanes into the first. With `shifts`, an index has yet to gain its row's number.
  void FoldRows(Totals& totals, std::int64_t rows, std::int64_t row_lanes, bool shifts) const {
    for (; rows > 1; rows -= rows / 2) {
      const std::int64_t kept = rows - (rows / 2);
      merge(totals, rows / 2 * row_lanes, totals, kept * row_lanes, shifts ? kept : 0);
    }
  }

  // Writes the first lanes' results to `out`, in `args.out_dtype`. `round` converts to that from
  // `result_dtype`.
  void WriteResults(void* out, std::int64_t lanes, const Totals& totals, const ReduceArgs& args,
                    const Converter& round) const {
    if (args.out_dtype == result_dtype) return finish(out, lanes, totals, args);
    Complex<double> results[kEvaluatedBlock];
    finish(results, lanes, totals, args);
    round(out, results, lanes);
  }

  int parts;
  std::int64_t part_bytes;
  DType result_dtype;

  // Sets the first `lanes` States to the reducer's identity.
  void (*clear)(Totals& totals, std::int64_t lanes);
  // Adds one term to each lane. All the terms have this `index`, and each lane has taken `turn`
  // terms since it was cleared. `next` is prefetched.
  void (*take)(Totals& totals, std::int64_t lanes, const void* terms, std::int64_t index,
               std::int64_t turn, const void* next);
  // Does the same as calling `take` on each of the lines, whose indices are `index_step` apart. The
  // first line's turn is a multiple of kWays. Memory `ahead` bytes further on is prefetched.
  void (*take_together)(Totals& totals, std::int64_t lanes, std::array<const void*, kWays> lines,
                        std::int64_t index, std::int64_t index_step, std::int64_t ahead);
  // Totals `rows` rows of `length` terms. `stream` is null, or points into a long input that is
  // read sequentially at the same pace as the terms, and is prefetched.
  void (*total_rows)(Totals& totals, const RowRun& run, std::int64_t rows, std::int64_t length,
                     const void* stream);
  // Does the same as calling `total_rows` on each of the runs. It is null for the reducers that are
  // limited by arithmetic rather than memory, which would gain nothing.
  void (*total_rows_together)(Totals& totals, const std::array<RowRun, kWays>& runs,
                              std::int64_t rows, std::int64_t length);
  // Merges lanes of `more`, from `lane` on, into the first ones of `totals`. They may be parts of
  // one Totals that do not overlap. `shift` is first added to the indices in `more`.
  void (*merge)(Totals& totals, std::int64_t lanes, const Totals& more, std::int64_t lane,
                std::int64_t shift);
  void (*finish)(void* results, std::int64_t lanes, const Totals& totals, const ReduceArgs& args);
};

ReduceLoops ReduceLoopsFor(Reduction reduction, DType term_dtype);

}  // namespace tensoryard::cpu
