#pragma once

// Queues our kernels that make, pick, order and add up elements.

#include <cuda_runtime_api.h>

#include <cstdint>

#include "engine/backend/array_args.h"
#include "engine/cuda/fault_reporter.h"
#include "engine/cuda/reduction_kernel.h"

namespace tensoryard::cuda {

cudaError_t LaunchRange(cudaStream_t stream, const RangeArgs& args);
cudaError_t LaunchRandom(cudaStream_t stream, const RandomArgs& args);

cudaError_t LaunchRepeat(cudaStream_t stream, const RepeatArgs& args);
cudaError_t LaunchSearch(cudaStream_t stream, const SearchArgs& args);

inline constexpr int kMaskTileLength = 16 * kBlockThreads;

// A dense mask, cut into tiles.
struct MaskTiles {
  std::int64_t count() const { return CeilDiv(length, kMaskTileLength); }

  const std::uint8_t* mask;
  std::int64_t length;
  std::int64_t* trues;  // A number for each tile.
};
// Sets each tile's number to how many true values it has.
cudaError_t LaunchCountTrues(cudaStream_t stream, const MaskTiles& tiles);
// These two need the running totals of those numbers.
cudaError_t LaunchListTrues(cudaStream_t stream, const MaskTiles& tiles, std::int64_t* positions);
cudaError_t LaunchMoveMasked(cudaStream_t stream, const MaskTiles& tiles, const MaskedArgs& args);
// Turns the flat positions in the last row of `args.out` into a row for each axis.
cudaError_t LaunchUnravel(cudaStream_t stream, const NonzeroArgs& args);

// Reads an array of int32 or int64.
TY_HOST_DEVICE std::int64_t IndexAt(DType dtype, const void* indices, std::int64_t at) {
  return dtype == DType::kInt32 ? static_cast<const std::int32_t*>(indices)[at]
                                : static_cast<const std::int64_t*>(indices)[at];
}

// The index of the element that each write goes to, as uint32 or uint64. A bad index gets the
// extent as its target.
struct Targets {
  TY_HOST_DEVICE std::int64_t At(std::int64_t i) const {
    return is_wide ? static_cast<std::int64_t*>(values)[i] : static_cast<std::uint32_t*>(values)[i];
  }
  TY_HOST_DEVICE void Set(std::int64_t i, std::int64_t target) const {
    if (is_wide) {
      static_cast<std::int64_t*>(values)[i] = target;
    } else {
      static_cast<std::uint32_t*>(values)[i] = static_cast<std::uint32_t>(target);
    }
  }

  std::int64_t count;
  bool is_wide;
  void* values;
  // After sorting, the number of the write that each target came from.
  std::int64_t* writes;
};

// The arguments of a gather or a scatter, with the means to report a bad index.
struct Picking : PickArgs {
  FaultReporter reporter;
};
cudaError_t LaunchGather(cudaStream_t stream, const Picking& args);
cudaError_t LaunchAddOffsets(cudaStream_t stream, const Picking& args);
// Finds the target of each write. A write is a run of steps of the walk, and all are equally long.
cudaError_t LaunchScatterTargets(cudaStream_t stream, const Picking& args, const Targets& targets);
// Performs only the last write to each of the sorted targets. A single write needs no arrays in
// `targets`.
cudaError_t LaunchScatter(cudaStream_t stream, const Picking& args, const Targets& targets);

// Partial totals over tiles of `length` entries. The total of a long run of entries is made from
// those of the whole tiles within it.
struct Tiles {
  std::int64_t length;
  std::int64_t count;
  void* totals;  // The State of each tile and column.
};
cudaError_t LaunchRowPointerCheck(cudaStream_t stream, const CsrMatrix& matrix,
                                  const FaultReporter& reporter);
// These two follow that check, with the same reporter. The product is not transposed, and the
// targets are the entries' columns.
cudaError_t LaunchCsrProduct(cudaStream_t stream, const CsrArgs& args, const Tiles& tiles,
                             const FaultReporter& reporter);
cudaError_t LaunchCsrTargets(cudaStream_t stream, const CsrMatrix& matrix, const Targets& targets,
                             const FaultReporter& reporter);
// This too must follow LaunchRowPointerCheck. Terms and results have the reduction's TermDType.
cudaError_t LaunchSegmentTotals(cudaStream_t stream, const SegmentArgs& args, const Tiles& tiles,
                                const FaultReporter& reporter);
// The targets are sorted.
cudaError_t LaunchCsrTranspose(cudaStream_t stream, const CsrTransposeArgs& args,
                               const Targets& targets);
cudaError_t LaunchSparseTargets(cudaStream_t stream, const SparseEntries& entries,
                                const Targets& targets, const FaultReporter& reporter);
// For these two, each value and each element of `to` is a row of `row` numbers. The first takes
// floats, and needs their sorted targets.
cudaError_t LaunchScatterAdd(cudaStream_t stream, const SparseEntries& entries, std::int64_t row,
                             const Targets& targets, const Tiles& tiles, void* to);
cudaError_t LaunchScatterIntegerSums(cudaStream_t stream, const SparseEntries& entries,
                                     std::int64_t row, void* to, const FaultReporter& reporter);
cudaError_t LaunchScatterExtremes(cudaStream_t stream, const SparseEntries& entries, bool is_max,
                                  void* to, const FaultReporter& reporter);

// For these two, the values have the dtype of the edges. A value in no bin has `bins` as its
// target.
cudaError_t LaunchBinTargets(cudaStream_t stream, const BinArgs& args, const Targets& targets,
                             const FaultReporter& reporter);
// Adds to the counts that are already in `args.out`.
cudaError_t LaunchBinCounts(cudaStream_t stream, const BinArgs& args,
                            const FaultReporter& reporter);

// Writes each output as `shares` partial sums, which lie side by side.
cudaError_t LaunchCorrelate(cudaStream_t stream, const CorrelateArgs& args, std::int64_t shares);

cudaError_t LaunchPackedUpdate(cudaStream_t stream, const PackedUpdateArgs& args);
// Queues the first pass of the product's sums.
cudaError_t LaunchPackedProduct(cudaStream_t stream, const ReducePass& pass,
                                const PackedProductArgs& args);

// to = from * scale, over a spectrum or a signal. They may be the same array.
struct SpectrumCopy {
  DType dtype;
  std::int64_t count;
  double scale;
  bool conjugates;
  // If this is not zero, the lines are the half spectra of signals with this many points. The terms
  // that must be real then lose their imaginary parts.
  std::int64_t points;
  void* to;
  const void* from;
};
cudaError_t LaunchSpectrumCopy(cudaStream_t stream, const SpectrumCopy& args);

}  // namespace tensoryard::cuda
