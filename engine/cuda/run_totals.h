#pragma once

// Totals over runs of entries, which may have any lengths. No atomics are used, so every launch
// gives the same bits.
//
// A type of Runs says what is totalled. It has a reducer's State, Identity and Merge, and also:
//   RunAt(number)                 the run with that number
//   RunAround(entry)              a run that covers the entry, if any does
//   Term(run, entry, column)      the State of one term
//   Store(number, column, total)  which finishes one output

#include "engine/cuda/array_kernels.h"
#include "engine/cuda/launch.h"

namespace tensoryard::cuda {

// The entries from `first` and before `end`, which all belong to the total with this number.
struct EntryRun {
  std::int64_t owner;
  std::int64_t first;
  std::int64_t end;
};

// Each output is one column of the total of a run, or of a tile that lies within a run. It is
// shared by `1 << way_bits` neighbouring threads.
template <typename Runs>
struct RunTotalsKernel {
  using State = typename Runs::State;
  struct Shared {
    State totals[kBlockThreads];
  };

  TY_HOST_DEVICE State ShareOf(std::int64_t output, int way) const {
    const std::int64_t number = output / columns;
    const std::int64_t column = output - (number * columns.value());
    EntryRun run = totals_tiles ? runs.RunAround(number * tiles.length) : runs.RunAt(number);
    State total = Runs::Identity();
    std::int64_t first_tile = 0;
    std::int64_t end_tile = 0;
    if (totals_tiles) {
      if (run.first > number * tiles.length || run.end < (number + 1) * tiles.length) return total;
      run = {run.owner, number * tiles.length, (number + 1) * tiles.length};
    } else if (run.end - run.first >= 2 * tiles.length) {
      first_tile = (run.first + tiles.length - 1) / tiles.length;
      end_tile = run.end / tiles.length;
    }
    const std::int64_t skipped = (end_tile - first_tile) * tiles.length;
    const auto term = [&](std::int64_t k) {
      return runs.Term(run, k < first_tile * tiles.length ? k : k + skipped, column);
    };
    const std::int64_t ways = 1 << way_bits;
    std::int64_t k = run.first + way;
    // Several loads at once, to cover the memory's latency.
    TY_DO_NOT_UNROLL
    for (; k + (3 * ways) < run.end - skipped; k += 4 * ways) {
      const State terms[] = {term(k), term(k + ways), term(k + (2 * ways)), term(k + (3 * ways))};
      for (const State& each : terms) total = Runs::Merge(total, each);
    }
    TY_DO_NOT_UNROLL
    for (; k < run.end - skipped; k += ways) total = Runs::Merge(total, term(k));
    for (std::int64_t tile = first_tile + way; tile < end_tile; tile += ways)
      total = Runs::Merge(
          total, static_cast<const State*>(tiles.totals)[(tile * columns.value()) + column]);
    return total;
  }

  TY_HOST_DEVICE void operator()(std::int64_t block, Shared& shared) const {
    const auto output_of = [&](int thread) {
      return ((block * kBlockThreads) + thread) >> way_bits;
    };
    const auto way_of = [&](int thread) { return thread & ((1 << way_bits) - 1); };
    EachThread([&](int thread) {
      shared.totals[thread] = output_of(thread) < outputs
                                  ? ShareOf(output_of(thread), way_of(thread))
                                  : Runs::Identity();
    });
    MergeAcross(shared.totals, way_bits, 1, [](State a, State b) { return Runs::Merge(a, b); });
    LastPhase([&](int thread) {
      if (way_of(thread) != 0 || output_of(thread) >= outputs) return;
      const std::int64_t number = output_of(thread) / columns;
      if (!totals_tiles) {
        return runs.Store(number, output_of(thread) - (number * columns.value()),
                          shared.totals[thread]);
      }
      static_cast<State*>(tiles.totals)[output_of(thread)] = shared.totals[thread];
    });
  }

  Runs runs;
  Tiles tiles;
  Divisor columns;
  bool totals_tiles;
  std::int64_t outputs;
  int way_bits;
};

// Queues the totals of `count` runs, whose entries each have `columns` terms.
template <typename Runs>
cudaError_t LaunchRunTotals(cudaStream_t stream, const Runs& runs, const Tiles& tiles,
                            std::int64_t count, std::int64_t columns) {
  const auto launch = [&](bool totals_tiles, std::int64_t totals, std::int64_t usual_length) {
    // With many columns, neighbouring threads read neighbouring memory as it is.
    int way_bits = 0;
    while ((columns << way_bits) < 32 && (8 << way_bits) <= usual_length) ++way_bits;
    const std::int64_t outputs = totals * columns;
    return LaunchBlocks(
        stream, CeilDiv(outputs << way_bits, kBlockThreads),
        RunTotalsKernel<Runs>{runs, tiles, Divisor(columns), totals_tiles, outputs, way_bits});
  };
  const cudaError_t error = tiles.count > 0 ? launch(true, tiles.count, tiles.length) : cudaSuccess;
  return error != cudaSuccess ? error : launch(false, count, tiles.count * tiles.length / count);
}

}  // namespace tensoryard::cuda
