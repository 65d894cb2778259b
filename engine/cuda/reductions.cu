#include "engine/backend/reducers.h"
#include "engine/cuda/kernels.h"
#include "engine/cuda/launch.h"

namespace tensoryard::cuda {
namespace {

// Each thread merges every `ways`th item, so neighbouring threads read neighbouring elements.
template <typename R, typename T>
struct ReduceKernel {
  using State = typename R::State;

  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int64_t start =
        (i / (pass.inner * pass.ways) * pass.length * pass.inner) + (i % pass.inner);
    const std::int64_t way = i / pass.inner % pass.ways;
    State total = R::Identity();
    const auto merge_each = [&](auto state_at) {
      for (std::int64_t k = way; k < pass.length; k += pass.ways)
        total = R::Merge(total, state_at(start + (k * pass.inner), k));
    };
    if (pass.reads_states) {
      merge_each([&](auto at, auto) { return static_cast<const State*>(pass.input)[at]; });
    } else if (pass.input_dtype == pass.term_dtype) {
      merge_each([&](auto at, auto k) { return R::Of(static_cast<const T*>(pass.input)[at], k); });
    } else {
      merge_each(
          [&](auto at, auto k) { return R::Of(LoadAs<T>(pass.input_dtype, pass.input, at), k); });
    }
    if (pass.ways > 1) {
      static_cast<State*>(pass.out)[i] = total;
    } else {
      static_cast<reducer::ResultOf<R>*>(pass.out)[i] =
          R::Finish(total, pass.finishing, pass.term_count);
    }
  }

  ReducePass pass;
};

}  // namespace

cudaError_t LaunchReduce(cudaStream_t stream, const ReducePass& pass) {
  cudaError_t error = cudaErrorInvalidValue;
  VisitReducer(pass.reduction, pass.term_dtype, [&]<typename R, typename T>(R, T) {
    error = Launch(stream, pass.outer * pass.ways * pass.inner, ReduceKernel<R, T>{pass});
  });
  return error;
}

}  // namespace tensoryard::cuda
