// Reductions over segments.

#include "engine/backend/reducers.h"
#include "engine/cuda/run_totals.h"

namespace tensoryard::cuda {
namespace {

// The columns of all the slabs are numbered together.
template <typename R, typename T>
struct SegmentRuns : R {
  // Bad pointers could lead anywhere, so they leave every segment empty.
  TY_HOST_DEVICE EntryRun RunAt(std::int64_t segment) const {
    if (reporter.has_reported()) return {segment, 0, 0};
    return {segment, args.pointers[segment], args.pointers[segment + 1]};
  }
  TY_HOST_DEVICE EntryRun RunAround(std::int64_t row) const {
    const auto has_begun = [&](std::int64_t segment) { return args.pointers[segment] <= row; };
    return RunAt(Bisect(1, args.segments, has_begun) - 1);
  }
  // The position of an element in an array whose slabs have this many rows.
  TY_HOST_DEVICE std::int64_t Place(std::int64_t rows, std::int64_t row,
                                    std::int64_t column) const {
    const std::int64_t slab = column / by_inner;
    return (((slab * (rows - 1)) + row) * args.inner) + column;
  }
  TY_HOST_DEVICE typename R::State Term(const EntryRun& /*run*/, std::int64_t row,
                                        std::int64_t column) const {
    return R::Of(static_cast<const T*>(args.terms.data)[Place(args.length, row, column)], 0);
  }
  TY_HOST_DEVICE void Store(std::int64_t segment, std::int64_t column,
                            typename R::State total) const {
    // The reducer's identity is negative zero, and the sum of nothing is positive zero.
    const bool sums_nothing =
        args.reduction == Reduction::kSum && args.pointers[segment] == args.pointers[segment + 1];
    static_cast<T*>(args.out)[Place(args.segments, segment, column)] =
        sums_nothing ? T{} : Cast<T>(R::Finish(total, Finishing(), 0));
  }

  SegmentArgs args;
  Divisor by_inner;
  FaultReporter reporter;
};

}  // namespace

cudaError_t LaunchSegmentTotals(cudaStream_t stream, const SegmentArgs& args, const Tiles& tiles,
                                const FaultReporter& reporter) {
  cudaError_t error = cudaErrorInvalidValue;
  VisitReducer(args.reduction, args.terms.dtype, [&]<typename R, typename T>(R, T) {
    if constexpr (reducer::kIsSegmented<R, T>) {
      error = LaunchRunTotals(stream, SegmentRuns<R, T>{{}, args, Divisor(args.inner), reporter},
                              tiles, args.segments, args.outer * args.inner);
    }
  });
  return error;
}

}  // namespace tensoryard::cuda
