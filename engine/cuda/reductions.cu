// Reductions of terms that are stored.

#include "engine/cuda/kernels.h"
#include "engine/cuda/launch.h"

namespace tensoryard::cuda {
namespace {

template <typename R, typename T>
struct ReduceKernel {
  using Shared = BlockTotals<R>;

  TY_HOST_DEVICE void operator()(std::int64_t block, Shared& shared) const {
    ReduceBlock<R>(pass, block, shared, [&](const Seat& seat) {
      return pass.reads_states ? TotalOfShare<R>(pass, seat, DenseTerms<typename R::State>{pass})
                               : TotalOfShare<R>(pass, seat, DenseTerms<T>{pass});
    });
  }

  ReducePass pass;
};

}  // namespace

cudaError_t LaunchReduce(cudaStream_t stream, const ReducePass& pass) {
  cudaError_t error = cudaErrorInvalidValue;
  VisitReducer(pass.reduction, pass.term_dtype, [&]<typename R, typename T>(R, T) {
    error = LaunchBlocks(stream, pass.blocks(), ReduceKernel<R, T>{pass});
  });
  return error;
}

}  // namespace tensoryard::cuda
