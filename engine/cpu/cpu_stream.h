#pragma once

#include "engine/backend/stream.h"
#include "engine/backend/thresholds.h"
#include "engine/cpu/shared_passes.h"
#include "engine/cpu/team.h"

namespace tensoryard::cpu {

// What all the streams of the device share.
struct SharedByStreams {
  explicit SharedByStreams(int cores) : team(cores), second_team(cores) {}

  Team team;
  // Lets a second kernel use its share of the cores. It never runs BLAS's own jobs, since OpenBLAS
  // takes those from one caller at a time.
  Team second_team;
  SharedPasses passes;
};

// Runs each kernel on the calling thread, with the team's help when it is large. Each family is
// defined in the file named after it. A kernel that is called from within a task runs on that
// task's thread alone.
class CpuStream final : public Stream {
 public:
  CpuStream(Device& device, SharedByStreams& shared)
      : Stream(device), shared_(shared), team_(shared.team) {}

  absl::Status ForEach(std::int64_t count, absl::FunctionRef<void(std::int64_t)> task) override;
  void WithAllCores(absl::FunctionRef<void()> work) override;

  absl::Status WaitFor(Stream& /*other*/) override { return absl::OkStatus(); }
  void WhenIdle(absl::AnyInvocable<void(absl::Status)> done) override { done(absl::OkStatus()); }
  absl::Status CopyFromHost(void* to, const void* from, std::int64_t bytes) override;
  absl::Status CopyToHost(void* to, const void* from, std::int64_t bytes) override {
    return CopyFromHost(to, from, bytes);
  }

  absl::Status Zero(void* to, std::int64_t bytes) override;
  absl::Status Copy(const CopyArgs& args) override;
  absl::Status Convert(const ConvertArgs& args) override;
  absl::Status Elementwise(const ElementwiseArgs& args) override;
  absl::Status Reduce(const ReduceArgs& args) override;
  absl::Status MergeTotals(const PartialTotals& totals, const void* later_states) override;
  absl::Status FinishTotals(const PartialTotals& totals, Finishing finishing, DType out_dtype,
                            void* out) override;
  absl::Status Scan(const ReduceArgs& args) override;
  absl::Status ReduceSegments(const SegmentArgs& args) override;
  absl::Status Dot(const DotArgs& args) override;
  absl::Status Gemv(const GemvArgs& args) override;
  absl::Status StackedGemv(const GemvArgs& first, const Walk<2>& stack) override;
  absl::Status Gemm(const GemmArgs& args) override;
  absl::StatusOr<FirstFailure> Cholesky(const CholeskyArgs& args) override;
  absl::Status Qr(const QrArgs& args) override;
  absl::Status CheckSvdSize(const SvdArgs& args) override;
  absl::StatusOr<bool> Svd(const SvdArgs& args) override;
  absl::StatusOr<double> MaxMagnitude(const Reals& values) override;
  absl::Status CountMagnitudes(const HistogramArgs& args, Histogram& counts) override;
  absl::Status Quantize(const QuantizeArgs& args) override;
  absl::Status Dequantize(const QuantizeArgs& args) override;
  absl::Status MarkThreshold(const ThresholdArgs& args) override;
  absl::Status ExpandThreshold(const ThresholdArgs& args) override;
  absl::Status QuantizeRows(const QuantizedMatrix& matrix, const float* values) override;
  absl::Status DequantizeRows(const QuantizedMatrix& matrix, float* values) override;
  absl::Status QuantizedProduct(const QuantizedProductArgs& args) override;
  absl::Status Range(const RangeArgs& args) override;
  absl::Status Random(const RandomArgs& args) override;
  absl::Status Gather(const PickArgs& args) override;
  absl::Status Scatter(const PickArgs& args) override;
  absl::Status AddOffsets(const PickArgs& args) override;
  absl::Status Nonzero(const NonzeroArgs& args) override;
  absl::Status MoveMasked(const MaskedArgs& args) override;
  absl::Status Repeat(const RepeatArgs& args) override;
  absl::Status Sort(const SortArgs& args) override;
  absl::Status Argsort(const ArgsortArgs& args) override;
  absl::Status Partition(const PartitionArgs& args) override;
  absl::Status Search(const SearchArgs& args) override;
  absl::Status TotalBins(const BinArgs& args) override;
  absl::Status Correlate(const CorrelateArgs& args) override;
  absl::Status Fourier(const FourierArgs& args) override;
  absl::Status CsrProduct(const CsrArgs& args) override;
  absl::Status CsrTranspose(const CsrTransposeArgs& args) override;
  absl::Status ScatterAdd(const SparseEntries& entries, void* to) override;
  absl::Status ScatterAddRows(const SparseEntries& entries, std::int64_t length, void* to) override;
  absl::Status ScatterExtremes(const SparseEntries& entries, bool is_max, void* to) override;
  absl::Status PackedUpdate(const PackedUpdateArgs& args) override;
  absl::Status PackedProduct(const PackedProductArgs& args) override;
  absl::Status Pivots(const PivotArgs& args) override;
  absl::StatusOr<FirstFailure> Solve(const SolveArgs& args) override;
  absl::StatusOr<FirstFailure> Eigen(const EigenArgs& args) override;

  // Calls `task(first, length)` on consecutive ranges of [0, count). Ranges start at multiples of
  // BlockLength and are as long as suits items of `item_bytes`.
  absl::Status ForEachRange(std::int64_t count, std::int64_t item_bytes,
                            absl::FunctionRef<void(std::int64_t, std::int64_t)> task);

  // Like ForEach, and lends each task `bytes` of scratch memory that no other task is using.
  absl::Status ForEachWithScratch(std::int64_t count, std::int64_t bytes,
                                  absl::FunctionRef<void(std::int64_t, std::byte*)> task);

  // Like ForEachWithScratch, for tasks that can fail. Returns the error of the lowest-numbered task
  // that fails, and may skip later ones. `bytes` may be zero.
  absl::Status TryEach(std::int64_t count, std::int64_t bytes,
                       absl::FunctionRef<absl::Status(std::int64_t, std::byte*)> task);

  // TryEachRun is like TryEach, with a task for each run of consecutive items. Each item takes
  // about `nanoseconds`, and the runs start at multiples of `multiple`.
  struct Items {
    std::int64_t count;
    double nanoseconds;
    std::int64_t scratch_bytes = 0;
    std::int64_t multiple = 1;
  };
  absl::Status TryEachRun(
      const Items& items,
      absl::FunctionRef<absl::Status(std::int64_t first, std::int64_t count, std::byte*)> task);

  int cores() const { return team_.size(); }

  // Writes `count` elements of `width` bytes at `out` by calling `fill(first, length, to)` for at
  // most kBlock at a time. A large output is built in L1 and written with non-temporal stores.
  absl::Status Produce(void* out, std::int64_t count, std::int64_t width,
                       absl::FunctionRef<void(std::int64_t, std::int64_t, void*)> fill);

  static constexpr std::int64_t kBlock = 512;
  // kBlock, or less in tests.
  static std::int64_t BlockLength() { return Threshold(kBlock, 32); }
  // Holds a block of any dtype.
  struct alignas(64) Scratch {
    std::byte bytes[kBlock * 16];
  };

 private:
  // Like ForEach, and also passes each task the number of the thread that runs it, counting from 0.
  absl::Status ShareOut(std::int64_t count, absl::FunctionRef<void(std::int64_t, int)> task);

  SharedByStreams& shared_;
  Team& team_;
};

}  // namespace tensoryard::cpu
