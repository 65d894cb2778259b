#pragma once

#include "engine/backend/device.h"
#include "engine/cuda/event_watcher.h"
#include "engine/cuda/handles.h"
#include "engine/cuda/kernel_cache.h"
#include "engine/cuda/kernels.h"
#include "engine/cuda/solver.h"
#include "engine/cuda/staging.h"

namespace tensoryard::cuda {

using OwnedStream = Owned<cudaStream_t, cudaStreamDestroy>;

// A CUDA stream, with the cuBLAS and cuSOLVER handles that it makes when it first needs them.
class CudaStream final : public Stream {
 public:
  CudaStream(Device& device, int ordinal, OwnedStream stream, Staging& staging,
             EventWatcher& watcher, KernelCache& kernels)
      : Stream(device),
        ordinal_(ordinal),
        stream_(std::move(stream)),
        staging_(staging),
        watcher_(watcher),
        kernels_(kernels) {}
  ~CudaStream() override { cudaStreamSynchronize(Activate()); }

  // The stream, with its GPU made current on this thread. If that fails, so does the next call.
  cudaStream_t Activate() const {
    cudaSetDevice(ordinal_);
    return stream_.get();
  }

  absl::Status WaitFor(Stream& other) override;
  void WhenIdle(absl::AnyInvocable<void(absl::Status)> done) override;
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
  absl::Status Quantize(const QuantizeArgs& args) override;
  absl::Status Dequantize(const QuantizeArgs& args) override;
  absl::Status MarkThreshold(const ThresholdArgs& args) override;
  absl::Status ExpandThreshold(const ThresholdArgs& args) override;

  // In reduce.cc.
  absl::Status Reduce(const ReduceArgs& args) override;

  // In blas.cc.
  absl::Status Dot(const DotArgs& args) override;
  absl::Status Gemv(const GemvArgs& args) override;
  absl::Status Gemm(const GemmArgs& args) override;
  absl::Status SolveLower(const SolveLowerArgs& args) override;

  // In factorizations.cc.
  absl::StatusOr<bool> Cholesky(const CholeskyArgs& args) override;
  absl::Status Qr(const QrArgs& args) override;

  // In svd.cc.
  absl::StatusOr<bool> Svd(const SvdArgs& args) override;

 private:
  // Points a pass at dense terms. They are in the block, unless they were dense already.
  absl::StatusOr<Block> StoreTerms(const ExpressionArgs& terms, ReducePass& pass);
  // Zeroes `bytes` of scratch, has `launch` fill it, and brings it to `result`.
  absl::Status Summarize(void* result, std::int64_t bytes,
                         absl::FunctionRef<cudaError_t(void*)> launch);
  absl::StatusOr<cublasHandle_t> Blas(cublasPointerMode_t mode);
  absl::StatusOr<bool> CholeskyOfOne(const CholeskyArgs& args);
  absl::Status QrOfOne(const QrArgs& args);
  absl::StatusOr<Solver*> GetSolver();

  const int ordinal_;
  const OwnedStream stream_;
  Staging& staging_;
  EventWatcher& watcher_;
  KernelCache& kernels_;
  Owned<cublasHandle_t, cublasDestroy> blas_;
  std::unique_ptr<Solver> solver_;
};

}  // namespace tensoryard::cuda
