// The kernels that follow indices, and check them as they run.

#include <bit>
#include <limits>

#include "engine/backend/reducers.h"
#include "engine/backend/thresholds.h"
#include "engine/cuda/cuda_stream.h"

namespace tensoryard::cuda {
namespace {

Tiles TilesOver(std::int64_t entries) {
  const std::int64_t length = Threshold(512, 4);
  return {.length = length, .count = entries / length};
}

}  // namespace

absl::Status CudaStream::Gather(const PickArgs& args) {
  TY_ASSIGN_OR_RETURN(const FaultReporter reporter, checks_->Open(Activate()));
  return Check(LaunchGather(Activate(), {args, reporter}));
}

absl::Status CudaStream::AddOffsets(const PickArgs& args) {
  TY_ASSIGN_OR_RETURN(const FaultReporter reporter, checks_->Open(Activate()));
  return Check(LaunchAddOffsets(Activate(), {args, reporter}));
}

absl::StatusOr<Block> CudaStream::SortTargets(Targets& targets, std::int64_t extent,
                                              absl::FunctionRef<cudaError_t()> fill) {
  targets.is_wide = extent > Threshold(std::numeric_limits<std::uint32_t>::max(), 20);
  const DType dtype = targets.is_wide ? DType::kUint64 : DType::kUint32;
  TY_ASSIGN_OR_RETURN(Block memory, Scratch(targets.count * (8 + ItemSize(dtype))));
  targets.writes = As<std::int64_t>(memory);
  targets.values = targets.writes + targets.count;
  TY_RETURN_IF_ERROR(Check(fill()));
  TY_RETURN_IF_ERROR(
      Order({{{dtype, 1, targets.count, false, targets.values}, targets.count, targets.writes},
             /*sorts_values=*/true,
             std::bit_width(static_cast<std::uint64_t>(extent) | 1)}));
  return memory;
}

absl::Status CudaStream::Scatter(const PickArgs& args) {
  TY_ASSIGN_OR_RETURN(const FaultReporter reporter, checks_->Open(Activate()));
  const Picking picking = {args, reporter};
  // The axes that stay in place in the indexed array come first, and count the writes.
  Targets targets = {.count = 1};
  for (int i = 0; i < args.walk.rank && args.walk.axes[i].stride[PickArgs::kIndexed] == 0; ++i)
    targets.count *= args.walk.axes[i].extent;
  Block memory;
  if (targets.count > 1) {
    TY_ASSIGN_OR_RETURN(memory, SortTargets(targets, args.extent, [&] {
                          return LaunchScatterTargets(Activate(), picking, targets);
                        }));
  }
  return Check(LaunchScatter(Activate(), picking, targets));
}

absl::Status CudaStream::AddAtTargets(const SparseEntries& entries, std::int64_t row, void* to,
                                      absl::FunctionRef<cudaError_t(const Targets&)> fill) {
  Targets targets = {.count = entries.count};
  TY_ASSIGN_OR_RETURN(const Block memory,
                      SortTargets(targets, entries.extent, [&] { return fill(targets); }));
  // With nothing to add to, the indices have still been checked.
  if (entries.extent == 0 || row == 0) return absl::OkStatus();
  Tiles tiles = TilesOver(entries.count);
  TY_ASSIGN_OR_RETURN(const Block sums,
                      Scratch(tiles.count * row * 8 * ComponentCount(entries.dtype)));
  tiles.totals = sums.get();
  return Check(LaunchScatterAdd(Activate(), entries, row, targets, tiles, to));
}

absl::Status CudaStream::ScatterAddRows(const SparseEntries& entries, std::int64_t length,
                                        void* to) {
  if (entries.count == 0) return absl::OkStatus();
  TY_ASSIGN_OR_RETURN(const FaultReporter reporter, checks_->Open(Activate()));
  if (IsIntegerOrBool(entries.dtype) && length > 0)
    return Check(LaunchScatterIntegerSums(Activate(), entries, length, to, reporter));
  return AddAtTargets(entries, length, to, [&](const Targets& targets) {
    return LaunchSparseTargets(Activate(), entries, targets, reporter);
  });
}

absl::Status CudaStream::ScatterExtremes(const SparseEntries& entries, bool is_max, void* to) {
  if (entries.count == 0) return absl::OkStatus();
  TY_ASSIGN_OR_RETURN(const FaultReporter reporter, checks_->Open(Activate()));
  return Check(LaunchScatterExtremes(Activate(), entries, is_max, to, reporter));
}

absl::StatusOr<Block> CudaStream::StoreConverted(Convertible& array, DType dtype,
                                                 std::int64_t count) {
  if (array.dtype == dtype) return Block();
  TY_ASSIGN_OR_RETURN(Block converted, Scratch(count * ItemSize(dtype)));
  if (count > 0)
    TY_RETURN_IF_ERROR(Convert({dtype, array.dtype, false, count, converted.get(), array.data}));
  array = {dtype, converted.get()};
  return converted;
}

absl::Status CudaStream::TotalBins(const BinArgs& args) {
  BinArgs ready = args;
  FaultReporter reporter = {};
  if (args.edges == nullptr) {
    TY_ASSIGN_OR_RETURN(reporter, checks_->Open(Activate()));
  }
  TY_ASSIGN_OR_RETURN(const Block values, StoreConverted(ready.values, args.dtype, args.count));
  if (args.bins > 0) TY_RETURN_IF_ERROR(Zero(args.out, args.bins * ItemSize(args.out_dtype)));
  if (args.weights.data == nullptr) return Check(LaunchBinCounts(Activate(), ready, reporter));
  // Atomic sums of floats would round differently from one run to the next.
  TY_ASSIGN_OR_RETURN(const Block weights,
                      StoreConverted(ready.weights, args.out_dtype, args.count));
  const SparseEntries entries = {.dtype = args.out_dtype,
                                 .index_dtype = DType::kInt64,
                                 .count = args.count,
                                 .values = ready.weights.data,
                                 .extent = args.bins};
  return AddAtTargets(entries, 1, args.out, [&](const Targets& targets) {
    return LaunchBinTargets(Activate(), ready, targets, reporter);
  });
}

absl::Status CudaStream::CsrTranspose(const CsrTransposeArgs& args) {
  TY_ASSIGN_OR_RETURN(const FaultReporter reporter, checks_->Open(Activate()));
  if (args.rows > 0) TY_RETURN_IF_ERROR(Check(LaunchRowPointerCheck(Activate(), args, reporter)));
  Targets targets = {.count = args.a.count};
  Block memory;
  if (targets.count > 0) {
    TY_ASSIGN_OR_RETURN(memory, SortTargets(targets, args.a.extent, [&] {
                          return LaunchCsrTargets(Activate(), args, targets, reporter);
                        }));
  }
  return Check(LaunchCsrTranspose(Activate(), args, targets));
}

// Atomic sums of floats would round differently from one run to the next, so this sorts the entries
// by their columns first.
absl::Status CudaStream::TransposedCsrProduct(const CsrArgs& args) {
  const std::int64_t count = std::max<std::int64_t>(args.a.count, 1);
  const std::int64_t index_bytes = ItemSize(args.a.index_dtype);
  TY_ASSIGN_OR_RETURN(const Block values, Scratch(count * ItemSize(args.a.dtype)));
  TY_ASSIGN_OR_RETURN(const Block indices, Scratch(count * index_bytes));
  TY_ASSIGN_OR_RETURN(const Block pointers, Scratch((args.a.extent + 1) * index_bytes));
  TY_RETURN_IF_ERROR(CsrTranspose({args, values.get(), indices.get(), pointers.get()}));
  CsrArgs plain = args;
  plain.transpose = false;
  plain.a.values = values.get();
  plain.a.indices = indices.get();
  plain.pointers = pointers.get();
  std::swap(plain.rows, plain.a.extent);
  return CsrProduct(plain);
}

absl::Status CudaStream::CsrProduct(const CsrArgs& args) {
  if (args.transpose) return TransposedCsrProduct(args);
  if (args.rows == 0) return absl::OkStatus();
  TY_ASSIGN_OR_RETURN(const FaultReporter reporter, checks_->Open(Activate()));
  TY_RETURN_IF_ERROR(Check(LaunchRowPointerCheck(Activate(), args, reporter)));
  Tiles tiles = TilesOver(args.a.count);
  const std::int64_t row_bytes =
      std::max<std::int64_t>(args.width, 1) * 8 * ComponentCount(args.a.dtype);
  // Longer tiles keep their sums from outgrowing the operands.
  tiles.length *= CeilDiv(row_bytes, 4 * kKiB);
  tiles.count = args.a.count / tiles.length;
  TY_ASSIGN_OR_RETURN(const Block sums, Scratch(tiles.count * row_bytes));
  tiles.totals = sums.get();
  return Check(LaunchCsrProduct(Activate(), args, tiles, reporter));
}

absl::Status CudaStream::ReduceSegments(const SegmentArgs& args) {
  TY_ASSIGN_OR_RETURN(const FaultReporter reporter, checks_->Open(Activate()));
  TY_RETURN_IF_ERROR(Check(LaunchRowPointerCheck(Activate(), args.AsRows(), reporter)));
  // Any nonzero byte is a true term, but a true result must be 1.
  const DType dtype = TermDType(
      args.reduction, args.terms.dtype == DType::kBool ? DType::kUint8 : args.terms.dtype);
  const std::int64_t columns = args.outer * args.inner;
  SegmentArgs ready = args;
  TY_ASSIGN_OR_RETURN(const Block terms, StoreConverted(ready.terms, dtype, args.length * columns));
  Tiles tiles = TilesOver(args.length);
  TY_ASSIGN_OR_RETURN(const Block states,
                      Scratch(tiles.count * columns * PartialTotals::kStateBytes));
  tiles.totals = states.get();
  if (args.out_dtype == dtype)
    return Check(LaunchSegmentTotals(Activate(), ready, tiles, reporter));
  const std::int64_t count = args.segments * columns;
  TY_ASSIGN_OR_RETURN(const Block totals, Scratch(count * ItemSize(dtype)));
  ready.out = totals.get();
  TY_RETURN_IF_ERROR(Check(LaunchSegmentTotals(Activate(), ready, tiles, reporter)));
  return Convert({args.out_dtype, dtype, false, count, args.out, ready.out});
}

}  // namespace tensoryard::cuda
