#include "engine/cuda/cuda_stream.h"

#include <vector>

#include "engine/cuda/fused_plan.h"
#include "engine/cuda/kernels.h"

namespace tensoryard::cuda {

// Interpreting fewer elements takes little longer than any launch does.
constexpr std::int64_t kFewestCompiled = 256 * kKiB;

absl::Status CudaStream::WaitFor(Stream& other) {
  // An event may be destroyed while streams still wait for it.
  OwnedEvent event;
  TY_RETURN_IF_ERROR(Record(event, static_cast<CudaStream&>(other).Activate()));
  return Check(cudaStreamWaitEvent(Activate(), event.get(), cudaEventWaitDefault));
}

void CudaStream::WhenIdle(absl::AnyInvocable<void(absl::Status)> done) {
  OwnedEvent event;
  if (absl::Status status = Record(event, Activate()); !status.ok()) return done(std::move(status));
  watcher_.Watch(stream_.get(), std::move(event), std::move(done));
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
  watcher_.Watch(stream_.get(), std::move(end), std::move(measure));
  return absl::OkStatus();
}

absl::Status CudaStream::CopyFromHost(void* to, const void* from, std::int64_t bytes) {
  return staging_.ToDevice(to, from, bytes, Activate());
}

absl::Status CudaStream::CopyToHost(void* to, const void* from, std::int64_t bytes) {
  // Waiting first keeps a pinned buffer from being held for as long as earlier kernels run.
  TY_RETURN_IF_ERROR(Check(cudaStreamSynchronize(Activate())));
  return staging_.ToHost(to, from, bytes, Activate());
}

absl::Status CudaStream::Zero(void* to, std::int64_t bytes) {
  return Check(cudaMemsetAsync(to, 0, bytes, Activate()));
}

absl::Status CudaStream::Copy(const CopyArgs& args) {
  const Walk<2>::Axis& inner = args.walk.inner();
  if (args.walk.rank > 1 || inner.stride[0] != 1 || inner.stride[1] != 1) {
    return Check(LaunchCopy(Activate(), args));
  }
  return Check(cudaMemcpyAsync(args.to, args.from, inner.extent * args.width,
                               cudaMemcpyDeviceToDevice, Activate()));
}

absl::Status CudaStream::Convert(const ConvertArgs& args) {
  if (args.count < kFewestCompiled || args.saturate || HasPackedConversion(args))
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
  if (args.out_walk.rank > 0) {
    const std::int64_t width = ItemSize(args.result_dtype());
    TY_ASSIGN_OR_RETURN(const Block values, device().Allocate(count * width, *this));
    ElementwiseArgs dense = args;
    dense.out = values.get();
    dense.out_walk.rank = 0;
    TY_RETURN_IF_ERROR(Elementwise(dense));
    return Copy({width, BesideDense(args.out_walk, 0, 0), args.out, values.get()});
  }
  std::int64_t done = 0;
  if (count >= kFewestCompiled) {
    const FusedPlan plan = PlanFusedKernel(args);
    TY_RETURN_IF_ERROR(kernels_.Launch(Activate(), plan.kernel, count / plan.lanes, args));
    done = count - (count % plan.lanes);
  }
  return done == count ? absl::OkStatus() : Check(LaunchElementwise(Activate(), args, done));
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
  TY_ASSIGN_OR_RETURN(const Block scratch, device().Allocate(bytes, *this));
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
  std::vector<Histogram> copies(kHistogramCopies);
  TY_RETURN_IF_ERROR(Summarize(copies.data(), kHistogramCopies * sizeof(Histogram), [&](void* out) {
    return LaunchCountMagnitudes(Activate(), args, out);
  }));
  counts.fill(0);
  for (const Histogram& copy : copies) {
    for (std::size_t bin = 0; bin < counts.size(); ++bin) counts[bin] += copy[bin];
  }
  return absl::OkStatus();
}

absl::Status CudaStream::Quantize(const QuantizeArgs& args) {
  return Check(LaunchQuantize(Activate(), args));
}

absl::Status CudaStream::Dequantize(const QuantizeArgs& args) {
  return Check(LaunchDequantize(Activate(), args));
}

absl::Status CudaStream::MarkThreshold(const ThresholdArgs& args) {
  return Check(LaunchMarkThreshold(Activate(), args));
}

absl::Status CudaStream::ExpandThreshold(const ThresholdArgs& args) {
  return Check(LaunchExpandThreshold(Activate(), args));
}

}  // namespace tensoryard::cuda
