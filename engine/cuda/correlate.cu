// Sliding sums of products, taken directly.

#include "engine/cuda/array_kernels.h"
#include "engine/cuda/launch.h"

namespace tensoryard::cuda {
namespace {

// A thread takes every so many taps of one output, so that its neighbours read neighbouring memory.
template <typename T>
struct CorrelateKernel {
  // The sums of runs of this many taps are added up in double precision.
  static constexpr std::int64_t kRun = 256;

  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int64_t output = i / shares;
    const std::int64_t line = output / args.out_length();
    const T* x = static_cast<const T*>(args.x) + output + (line * (args.taps - 1));
    const T* kernel = static_cast<const T*>(args.kernel);
    WideSum<T> total = {};
    for (std::int64_t tap = i - (output * shares); tap < args.taps;) {
      T sum = {};
      for (const std::int64_t end = Least(tap + (kRun * shares), args.taps); tap < end;
           tap += shares)
        sum = sum + (x[tap] * kernel[tap]);
      total = total + Cast<WideSum<T>>(sum);
    }
    static_cast<T*>(args.out)[i] = Cast<T>(total);
  }

  CorrelateArgs args;
  std::int64_t shares;
};

}  // namespace

cudaError_t LaunchCorrelate(cudaStream_t stream, const CorrelateArgs& args, std::int64_t shares) {
  return VisitAccumulator(args.dtype, [&]<typename T>(T) {
    return Launch(stream, args.lines * args.out_length() * shares,
                  CorrelateKernel<T>{args, shares});
  });
}

}  // namespace tensoryard::cuda
