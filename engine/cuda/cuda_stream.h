#pragma once

#include <atomic>

#include "engine/backend/device.h"
#include "engine/cuda/array_kernels.h"
#include "engine/cuda/event_watcher.h"
#include "engine/cuda/fourier_plans.h"
#include "engine/cuda/handles.h"
#include "engine/cuda/index_checks.h"
#include "engine/cuda/kernel_cache.h"
#include "engine/cuda/kernels.h"
#include "engine/cuda/quantized_kernels.h"
#include "engine/cuda/shared_passes.h"
#include "engine/cuda/solver.h"
#include "engine/cuda/sort_kernels.h"
#include "engine/cuda/staging.h"

namespace tensoryard::cuda {

using OwnedStream = Owned<cudaStream_t, cudaStreamDestroy>;

// What all the streams of one GPU use.
struct SharedByStreams {
  SharedByStreams(int ordinal, int architecture, bool has_fast_doubles)
      : ordinal(ordinal),
        has_fast_doubles(has_fast_doubles),
        watcher(ordinal),
        kernels(ordinal, architecture) {}

  const int ordinal;
  // Whether double precision has a quarter of the speed of single, or more. Most cards have far
  // less.
  const bool has_fast_doubles;
  const Cufft* const cufft = LoadCufft();
  Staging staging;
  EventWatcher watcher;
  KernelCache kernels;
  SharedPasses passes;
  std::atomic<std::int64_t> svd_fallbacks = 0;
};

template <typename T>
T* As(const Block& block) {
  return reinterpret_cast<T*>(block.get());
}

// A CUDA stream, with the library handles that it creates on first use.
class CudaStream final : public Stream {
 public:
  CudaStream(Device& device, OwnedStream stream, SharedByStreams& shared)
      : Stream(device), stream_(std::move(stream)), shared_(shared) {}
  ~CudaStream() override { cudaStreamSynchronize(Activate()); }

  // Makes the stream's GPU current on this thread, and returns the stream. If that fails, so does
  // the next CUDA call.
  cudaStream_t Activate() const {
    cudaSetDevice(shared_.ordinal);
    return stream_.get();
  }
  // Allocates memory for the kernels that are queued before the block is dropped.
  absl::StatusOr<Block> Scratch(std::int64_t bytes) { return device().Allocate(bytes, *this); }
  absl::Status CopyBytes(void* to, const void* from, std::int64_t bytes) const;
  // Zeroes `bytes` of scratch memory, has `launch` fill it, and copies it to `result` on the host.
  absl::Status Summarize(void* result, std::int64_t bytes,
                         absl::FunctionRef<cudaError_t(void*)> launch);
  absl::StatusOr<cublasHandle_t> Blas(cublasPointerMode_t mode);
  absl::StatusOr<Solver*> GetSolver();

  absl::Status WaitFor(Stream& other) override;
  void WhenIdle(absl::AnyInvocable<void(absl::Status)> done) override;
  bool has_open_checks() const override { return checks_->is_open(); }
  void WhenChecked(absl::AnyInvocable<void(absl::Status)> done) override {
    WhenIdle(checks_->Close(std::move(done)));
  }
  absl::Status Timed(absl::FunctionRef<absl::Status()> queue,
                     absl::AnyInvocable<void(std::chrono::nanoseconds)> report) override;
  absl::Status CopyFromHost(void* to, const void* from, std::int64_t bytes) override;
  absl::Status CopyToHost(void* to, const void* from, std::int64_t bytes) override;

  absl::Status Zero(void* to, std::int64_t bytes) override;
  absl::Status Copy(const CopyArgs& args) override;
  absl::Status Convert(const ConvertArgs& args) override;
  absl::Status Elementwise(const ElementwiseArgs& args) override;
  absl::StatusOr<double> MaxMagnitude(const Reals& values) override;
  absl::Status CountMagnitudes(const HistogramArgs& args, Histogram& counts) override;

  // Each of these is one launch.
  absl::Status Quantize(const QuantizeArgs& args) override {
    return Check(LaunchQuantize(Activate(), args));
  }
  absl::Status Dequantize(const QuantizeArgs& args) override {
    return Check(LaunchDequantize(Activate(), args));
  }
  absl::Status MarkThreshold(const ThresholdArgs& args) override {
    return Check(LaunchMarkThreshold(Activate(), args));
  }
  absl::Status ExpandThreshold(const ThresholdArgs& args) override {
    return Check(LaunchExpandThreshold(Activate(), args));
  }
  absl::Status QuantizeRows(const QuantizedMatrix& matrix, const float* values) override {
    return Check(LaunchQuantizeRows(Activate(), matrix, values));
  }
  absl::Status DequantizeRows(const QuantizedMatrix& matrix, float* values) override {
    return Check(LaunchDequantizeRows(Activate(), matrix, values));
  }
  absl::Status QuantizedProduct(const QuantizedProductArgs& args) override {
    return Check(LaunchQuantizedProduct(Activate(), args));
  }
  absl::Status Range(const RangeArgs& args) override {
    return Check(LaunchRange(Activate(), args));
  }
  absl::Status Random(const RandomArgs& args) override {
    return Check(LaunchRandom(Activate(), args));
  }
  absl::Status Repeat(const RepeatArgs& args) override {
    return Check(LaunchRepeat(Activate(), args));
  }
  absl::Status Search(const SearchArgs& args) override {
    return Check(LaunchSearch(Activate(), args));
  }
  absl::Status PackedUpdate(const PackedUpdateArgs& args) override {
    return Check(LaunchPackedUpdate(Activate(), args));
  }

  // In reduce.cc.
  absl::Status Reduce(const ReduceArgs& args) override;
  absl::Status Scan(const ReduceArgs& args) override;
  absl::Status PackedProduct(const PackedProductArgs& args) override;
  absl::Status Correlate(const CorrelateArgs& args) override;

  // In indexing.cc.
  absl::Status Gather(const PickArgs& args) override;
  absl::Status Scatter(const PickArgs& args) override;
  absl::Status AddOffsets(const PickArgs& args) override;
  absl::Status CsrProduct(const CsrArgs& args) override;
  absl::Status CsrTranspose(const CsrTransposeArgs& args) override;
  absl::Status ScatterAdd(const SparseEntries& entries, void* to) override {
    return ScatterAddRows(entries, 1, to);
  }
  absl::Status ScatterAddRows(const SparseEntries& entries, std::int64_t length, void* to) override;
  absl::Status ScatterExtremes(const SparseEntries& entries, bool is_max, void* to) override;
  absl::Status ReduceSegments(const SegmentArgs& args) override;
  absl::Status TotalBins(const BinArgs& args) override;

  // In masking.cc.
  absl::Status Nonzero(const NonzeroArgs& args) override;
  absl::Status MoveMasked(const MaskedArgs& args) override;

  // In sort.cc.
  absl::Status Sort(const SortArgs& args) override;
  absl::Status Argsort(const ArgsortArgs& args) override;
  absl::Status Partition(const PartitionArgs& args) override;

  // In fourier.cc.
  absl::Status Fourier(const FourierArgs& args) override;

  // In blas.cc.
  absl::Status Dot(const DotArgs& args) override;
  absl::Status Gemv(const GemvArgs& args) override;
  absl::Status Gemm(const GemmArgs& args) override;

  // In systems.cc.
  absl::StatusOr<FirstFailure> Solve(const SolveArgs& args) override;
  absl::Status Pivots(const PivotArgs& args) override;

  // In factorizations.cc.
  absl::StatusOr<FirstFailure> Cholesky(const CholeskyArgs& args) override;
  absl::Status Qr(const QrArgs& args) override;

  // In eigen.cc.
  absl::StatusOr<FirstFailure> Eigen(const EigenArgs& args) override;

  // In svd.cc.
  absl::StatusOr<bool> Svd(const SvdArgs& args) override;

 private:
  // Calls CUB twice: to learn the size of its workspace, and then with that workspace.
  absl::Status WithWorkspace(absl::FunctionRef<cudaError_t(void*, std::size_t&)> call);

  // Points `pass` at dense terms. The returned block holds them, unless they were dense already.
  // With `interprets`, no kernel is compiled for them.
  absl::StatusOr<Block> StoreTerms(const ExpressionArgs& terms, ReducePass& pass, bool interprets);
  absl::Status ReduceStored(const ReduceArgs& args);
  // `first` queues the first pass, which reads the terms.
  absl::Status ReduceInPasses(ReducePass pass, DType out_dtype, void* out,
                              absl::FunctionRef<absl::Status(const ReducePass&)> first);
  absl::Status ScanInPasses(ReducePass pass);

  absl::Status PlainGemm(const GemmArgs& args);
  // Computes one product of a batch as the sum of products over ranges of its terms. cuBLAS's own
  // long sums in single precision would lose too many digits.
  absl::Status GemmByRanges(const GemmArgs& args, std::int64_t index, std::int64_t range);

  absl::Status Order(const OrderArgs& args);
  // Allocates the targets' arrays in the returned block, has `fill` set them, and sorts them.
  absl::StatusOr<Block> SortTargets(Targets& targets, std::int64_t extent,
                                    absl::FunctionRef<cudaError_t()> fill);
  absl::Status TransposedCsrProduct(const CsrArgs& args);
  // Adds each entry's row of floats to the row of `to` that `fill` gives as its target.
  absl::Status AddAtTargets(const SparseEntries& entries, std::int64_t row, void* to,
                            absl::FunctionRef<cudaError_t(const Targets&)> fill);
  // Converts the array to `dtype`. The returned block holds the values, unless they had that dtype
  // already.
  absl::StatusOr<Block> StoreConverted(Convertible& array, DType dtype, std::int64_t count);

  // Gives the tiles, in the returned block, the running totals of their true values.
  absl::StatusOr<Block> TotalTrues(MaskTiles& tiles);

  absl::Status FourierOfMiddleAxis(const FourierArgs& args);

  const OwnedStream stream_;
  SharedByStreams& shared_;
  const std::shared_ptr<IndexChecks> checks_ = std::make_shared<IndexChecks>();
  Owned<cublasHandle_t, cublasDestroy> blas_;
  std::unique_ptr<Solver> solver_;
  FourierPlans plans_;
};

}  // namespace tensoryard::cuda
