#pragma once

// The innermost loops of reductions, which work on many reducer States side by side.

#include <cstddef>
#include <cstdint>

#include "engine/backend/kernel_args.h"
#include "engine/cpu/evaluator.h"

namespace tensoryard::cpu {

// Room for a State in each of kEvaluatedBlock lanes. Each part of the States is an array.
struct alignas(64) Totals {
  static constexpr int kMostParts = 4;
  // The extra line keeps the parts out of each other's cache sets.
  std::byte parts[kMostParts][(8 * kEvaluatedBlock) + 64];
};

// The order in which these combine terms is the same on every processor.
struct ReduceLoops {
  int parts;
  std::int64_t part_bytes;
  DType result_dtype;

  // Gives the first `lanes` the total of nothing.
  void (*clear)(Totals& totals, std::int64_t lanes);
  // Adds one term to each lane. They all have this index, and each lane has taken `turn` terms
  // since it was cleared. `next` is worth prefetching.
  void (*take)(Totals& totals, std::int64_t lanes, const void* terms, std::int64_t index,
               std::int64_t turn, const void* next);
  // Sets `rows` lanes from `lane` on, each to the total of `length` terms that start at this index.
  // `stream` is null, or is where a long stream of memory gives as many bytes as the terms have.
  void (*total_rows)(Totals& totals, std::int64_t lane, std::int64_t rows, std::int64_t length,
                     const void* terms, std::int64_t index, const void* stream);
  // Merges lanes of `more`, from `lane` on, into the first ones of `totals`. They may be parts of
  // one Totals that do not overlap. `shift` is first added to the indices in `more`.
  void (*merge)(Totals& totals, std::int64_t lanes, const Totals& more, std::int64_t lane,
                std::int64_t shift);
  void (*finish)(void* results, std::int64_t lanes, const Totals& totals, const ReduceArgs& args);
};

ReduceLoops ReduceLoopsFor(Reduction reduction, DType term_dtype);

}  // namespace tensoryard::cpu
