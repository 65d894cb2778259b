// Following the true values of a mask.

#include "engine/cuda/cuda_stream.h"

namespace tensoryard::cuda {

absl::StatusOr<Block> CudaStream::TotalTrues(MaskTiles& tiles) {
  const std::int64_t count = tiles.count();
  TY_ASSIGN_OR_RETURN(Block trues, Scratch(count * 8));
  tiles.trues = As<std::int64_t>(trues);
  TY_RETURN_IF_ERROR(Check(LaunchCountTrues(Activate(), tiles)));
  if (count == 1) return trues;
  TY_RETURN_IF_ERROR(Scan({.reduction = Reduction::kSum,
                           .outer = 1,
                           .length = count,
                           .inner = 1,
                           .terms = DenseValues(DType::kInt64, tiles.trues, count),
                           .out_dtype = DType::kInt64,
                           .out = tiles.trues}));
  return trues;
}

absl::Status CudaStream::Nonzero(const NonzeroArgs& args) {
  MaskTiles tiles = {.mask = args.mask, .length = 1};
  for (int axis = 0; axis < args.rank; ++axis) tiles.length *= args.shape[axis];
  TY_ASSIGN_OR_RETURN(const Block trues, TotalTrues(tiles));
  TY_RETURN_IF_ERROR(
      Check(LaunchListTrues(Activate(), tiles, args.out + ((args.rank - 1) * args.found))));
  return args.rank == 1 ? absl::OkStatus() : Check(LaunchUnravel(Activate(), args));
}

absl::Status CudaStream::MoveMasked(const MaskedArgs& args) {
  MaskTiles tiles = {.mask = args.mask, .length = args.count};
  TY_ASSIGN_OR_RETURN(const Block trues, TotalTrues(tiles));
  return Check(LaunchMoveMasked(Activate(), tiles, args));
}

}  // namespace tensoryard::cuda
