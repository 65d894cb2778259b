#include "engine/cuda/fourier_plans.h"

#include <algorithm>

#include "engine/cuda/handles.h"

namespace tensoryard::cuda {

bool FourierPlans::Plan::Suits(const FourierArgs& other) const {
  return args.dtype == other.dtype && args.spectrum == other.spectrum &&
         args.outer == other.outer && args.length == other.length && args.inner == other.inner;
}

absl::Status FourierPlans::Plan::Make(cudaStream_t stream) {
  using Size = long long;  // NOLINT(google-runtime-int): cuFFT takes this.
  const Size half = (args.length / 2) + 1;
  Size points = args.length;
  Size in_length = args.spectrum == Spectrum::kFromHalf ? half : points;
  Size out_length = args.spectrum == Spectrum::kToHalf ? half : points;
  const auto type_of = [&](Spectrum if_real) {
    return CudaType(args.spectrum == if_real ? ComponentType(args.dtype) : args.dtype);
  };
  // Dense lines need no layout. Otherwise the points lie `inner` apart, and the lines side by side.
  const bool is_dense = args.inner == 1;
  TY_RETURN_IF_ERROR(Check(cufft.set_auto_allocation(handle, 0)));
  TY_RETURN_IF_ERROR(
      Check(cufft.make_plan(handle, 1, &points,  //
                            is_dense ? nullptr : &in_length, args.inner, is_dense ? in_length : 1,
                            type_of(Spectrum::kToHalf),  //
                            is_dense ? nullptr : &out_length, args.inner, is_dense ? out_length : 1,
                            type_of(Spectrum::kFromHalf),  //
                            args.outer * args.inner, &work_bytes, CudaType(args.dtype))));
  return Check(cufft.set_stream(handle, stream));
}

absl::Status FourierPlans::Run(const Cufft& cufft, Stream& owner, cudaStream_t stream,
                               const FourierArgs& args) {
  const auto known =
      std::ranges::find_if(plans_, [&](const Plan& plan) { return plan.Suits(args); });
  if (known != plans_.end()) {
    plans_.splice(plans_.begin(), plans_, known);
  } else {
    if (plans_.size() == kCapacity) {
      // Its kernels may still be queued.
      TY_RETURN_IF_ERROR(Check(cudaStreamSynchronize(stream)));
      plans_.pop_back();
    }
    cufftHandle handle = 0;
    TY_RETURN_IF_ERROR(Check(cufft.create(&handle)));
    std::list<Plan> made;
    TY_RETURN_IF_ERROR(made.emplace_back(cufft, args, handle).Make(stream));
    plans_.splice(plans_.begin(), made);
  }
  const Plan& plan = plans_.front();
  TY_ASSIGN_OR_RETURN(const Block work,
                      owner.device().Allocate(static_cast<std::int64_t>(plan.work_bytes), owner));
  TY_RETURN_IF_ERROR(Check(cufft.set_work_area(plan.handle, work.get())));
  return Check(cufft.execute(plan.handle, const_cast<void*>(args.in), args.out,
                             args.inverse ? CUFFT_INVERSE : CUFFT_FORWARD));
}

}  // namespace tensoryard::cuda
