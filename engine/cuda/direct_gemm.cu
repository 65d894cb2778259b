// Matrix products with a thread for each result: those of integers, which cuBLAS lacks, and those
// that would fill only a corner of its tiles.

#include "engine/cuda/divisor.h"
#include "engine/cuda/kernels.h"
#include "engine/cuda/launch.h"

namespace tensoryard::cuda {
namespace {

template <typename T>
struct DirectGemmKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int64_t line = i / rows;
    const std::int64_t index = line / columns;
    const T* a = static_cast<const T*>(args.a.data) + args.a.Offset(index, i - (line * args.m), 0);
    const T* b =
        static_cast<const T*>(args.b.data) + args.b.Offset(index, 0, line - (index * args.n));
    const std::int64_t a_step = args.a.Offset(0, 0, 1);
    const std::int64_t b_step = args.b.Offset(0, 1, 0);
    T sum = {};
    for (std::int64_t k = 0; k < args.k; ++k, a += a_step, b += b_step)
      sum =
          sum + ((args.a.conjugate ? Conjugate(*a) : *a) * (args.b.conjugate ? Conjugate(*b) : *b));
    static_cast<T*>(args.c)[i] = sum;
  }

  GemmArgs args;
  Divisor rows;
  Divisor columns;
};

}  // namespace

cudaError_t LaunchDirectGemm(cudaStream_t stream, const GemmArgs& args) {
  return VisitAccumulator(args.accumulator, [&]<typename T>(T) {
    return Launch(stream, args.batch * args.m * args.n,
                  DirectGemmKernel<T>{args, Divisor(args.m), Divisor(args.n)});
  });
}

}  // namespace tensoryard::cuda
