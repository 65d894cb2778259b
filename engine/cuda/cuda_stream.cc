#include "engine/cuda/cuda_stream.h"

#include "engine/cuda/fused_plan.h"
#include "engine/cuda/kernels.h"

namespace tensoryard::cuda {

absl::Status CudaStream::WaitFor(Stream& other) {
  // An event may be destroyed while streams still wait for it.
  OwnedEvent event;
  TY_RETURN_IF_ERROR(Record(event, static_cast<CudaStream&>(other).Activate()));
  return Check(cudaStreamWaitEvent(Activate(), event.get(), cudaEventWaitDefault));
}

void CudaStream::WhenIdle(absl::AnyInvocable<void(absl::Status)> done) {
  OwnedEvent event;
  if (absl::Status status = Record(event, Activate()); !status.ok()) return done(std::move(status));
  shared_.watcher.Watch(stream_.get(), std::move(event), std::move(done));
}

absl::Status CudaStream::Timed(absl::FunctionRef<absl::Status()> queue,
                               absl::AnyInvocable<void(std::chrono::nanoseconds)> report) {
  OwnedEvent start;
  OwnedEvent end;
  TY_RETURN_IF_ERROR(Record(start, Activate(), cudaEventDefault));
  TY_RETURN_IF_ERROR(queue());
  TY_RETURN_IF_ERROR(Record(end, Activate(), cudaEventDefault));
  auto measure = [start = std::move(start), end = end.get(),
                  report = std::move(report)](const absl::Status& status) mutable {
    float milliseconds = 0;
    if (!status.ok() || !Check(cudaEventElapsedTime(&milliseconds, start.get(), end)).ok()) return;
    report(std::chrono::nanoseconds(static_cast<std::int64_t>(milliseconds * 1e6)));
  };
  shared_.watcher.Watch(stream_.get(), std::move(end), std::move(measure));
  return absl::OkStatus();
}

absl::Status CudaStream::CopyFromHost(void* to, const void* from, std::int64_t bytes) {
  if (bytes == 0) return absl::OkStatus();
  if (bytes <= kLargestInlineCopy) return Check(LaunchInlineCopy(Activate(), to, from, bytes));
  return shared_.staging.ToDevice({to, from, bytes, Activate(), leader()});
}

absl::Status CudaStream::CopyToHost(void* to, const void* from, std::int64_t bytes) {
  // Waiting first keeps a pinned buffer from being held for as long as earlier kernels run.
  TY_RETURN_IF_ERROR(Check(cudaStreamSynchronize(Activate())));
  return shared_.staging.ToHost({to, from, bytes, Activate(), leader()});
}

absl::Status CudaStream::Zero(void* to, std::int64_t bytes) {
  return Check(cudaMemsetAsync(to, 0, bytes, Activate()));
}

absl::Status CudaStream::Copy(const CopyArgs& args) {
  const Walk<2>::Axis& inner = args.walk.inner();
  if (args.walk.rank > 1 || inner.stride[0] != 1 || inner.stride[1] != 1) {
    return Check(LaunchCopy(Activate(), args));
  }
  return CopyBytes(args.to, args.from, inner.extent * args.width);
}

absl::Status CudaStream::CopyBytes(void* to, const void* from, std::int64_t bytes) const {
  return Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, Activate()));
}

absl::Status CudaStream::Convert(const ConvertArgs& args) {
  if (args.count < KernelCache::kFewestCompiled || args.saturate || HasPackedConversion(args))
    return Check(LaunchConvert(Activate(), args));
  ElementwiseArgs conversion;
  conversion.input_count = conversion.instruction_count = 1;
  conversion.inputs[0] = {.dtype = args.from_dtype, .data = args.from};
  conversion.instructions[0] = {ScalarFunction::kConvert, args.from_dtype, args.to_dtype, {}};
  conversion.out = args.to;
  conversion.walk.Append({.extent = args.count, .stride = {1}});
  return Elementwise(conversion);
}

absl::Status CudaStream::Elementwise(const ElementwiseArgs& args) {
  const std::int64_t count = args.walk.count();
  if (count >= KernelCache::kFewestCompiled || !IsPlainArithmetic(args)) {
    const FusedPlan plan = PlanFusedKernel(args);
    TY_ASSIGN_OR_RETURN(const auto kernel, shared_.kernels.Ask(plan.kernel, count));
    if (kernel != nullptr) return kernel->Launch(Activate(), plan.blocks, FusedArgsFor(args));
  }
  return Check(LaunchElementwise(Activate(), args));
}

absl::StatusOr<Solver*> CudaStream::GetSolver() {
  Activate();
  if (solver_ == nullptr) {
    TY_ASSIGN_OR_RETURN(solver_, Solver::Create(*this));
  }
  return solver_.get();
}

absl::Status CudaStream::Summarize(void* result, std::int64_t bytes,
                                   absl::FunctionRef<cudaError_t(void*)> launch) {
  TY_ASSIGN_OR_RETURN(const Block scratch, Scratch(bytes));
  TY_RETURN_IF_ERROR(Zero(scratch.get(), bytes));
  TY_RETURN_IF_ERROR(Check(launch(scratch.get())));
  return CopyToHost(result, scratch.get(), bytes);
}

absl::StatusOr<double> CudaStream::MaxMagnitude(const Reals& values) {
  std::uint64_t bits = 0;
  TY_RETURN_IF_ERROR(Summarize(
      &bits, sizeof(bits), [&](void* out) { return LaunchMaxMagnitude(Activate(), values, out); }));
  return RealFromBits(values.dtype, bits);
}

absl::Status CudaStream::CountMagnitudes(const HistogramArgs& args, Histogram& counts) {
  return Summarize(counts.data(), sizeof(counts),
                   [&](void* out) { return LaunchCountMagnitudes(Activate(), args, out); });
}

absl::Status CudaStream::WithWorkspace(absl::FunctionRef<cudaError_t(void*, std::size_t&)> call) {
  std::size_t bytes = 0;
  TY_RETURN_IF_ERROR(Check(call(nullptr, bytes)));
  TY_ASSIGN_OR_RETURN(const Block work, Scratch(static_cast<std::int64_t>(bytes)));
  return Check(call(work.get(), bytes));
}

}  // namespace tensoryard::cuda
