#include "engine/backend/scalar_functions.h"
#include "engine/cuda/kernels.h"
#include "engine/cuda/launch.h"

namespace tensoryard::cuda {
namespace {

// Leaves `ways` results for each output, of every `ways`th term each. Neighbouring threads read
// neighbouring elements.
template <typename T>
struct ReduceKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int64_t way = i / args.inner % ways;
    const std::int64_t start =
        (i / (args.inner * ways) * args.length * args.inner) + (i % args.inner);
    T total{};
    for (std::int64_t k = way; k < args.length; k += ways) {
      const T term = LoadAs<T>(args.input_dtype, args.input, start + (k * args.inner));
      scalar::Reducers::Visit(args.function, [&]<typename F>(F) {
        if constexpr (scalar::kComputesIn<F, T>)
          total = k == way ? term : F::Apply(total, term, term);
      });
    }
    static_cast<T*>(args.out)[i] = total;
  }

  ReduceArgs args;
  std::int64_t ways;
};

// The same for real floats, with `inner` counting packs.
template <typename F, typename T>
struct PackedReduceKernel {
  using Packed = Pack<T, kReduceLanes>;

  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int64_t way = i / inner % ways;
    const Packed* next = input + (((i / (inner * ways) * length) + way) * inner) + (i % inner);
    const auto terms = static_cast<int>(CeilDiv(length - way, ways));
    Packed total = *next;
    for (int k = 1; k < terms; ++k) {
      const Packed term = next[k * ways * inner];
      for (int lane = 0; lane < kReduceLanes; ++lane)
        total.elements[lane] = F::Apply(total.elements[lane], term.elements[lane], T{});
    }
    out[i] = total;
  }

  std::int64_t length;
  std::int64_t inner;
  std::int64_t ways;
  Packed* out;
  const Packed* input;
};

cudaError_t ReducePacks(cudaStream_t stream, const ReduceArgs& args, std::int64_t ways) {
  cudaError_t error = cudaSuccess;
  scalar::Reducers::Visit(args.function, [&]<typename F>(F) {
    error = VisitRealFloat(args.dtype, [&]<typename T>(T) {
      using Packed = Pack<T, kReduceLanes>;
      const std::int64_t inner = args.inner / kReduceLanes;
      return Launch(
          stream, args.outer * ways * inner,
          PackedReduceKernel<F, T>{args.length, inner, ways, static_cast<Packed*>(args.out),
                                   static_cast<const Packed*>(args.input)});
    });
  });
  return error;
}

}  // namespace

cudaError_t LaunchReduce(cudaStream_t stream, const ReduceArgs& args, std::int64_t ways) {
  using Packed = Pack<float, kReduceLanes>;
  if (IsRealFloat(args.dtype) && args.input_dtype == args.dtype && args.inner % kReduceLanes == 0 &&
      IsAlignedFor<Packed>(args.input) && IsAlignedFor<Packed>(args.out)) {
    return ReducePacks(stream, args, ways);
  }
  return VisitDType(args.dtype, [&]<typename T>(T) {
    if constexpr (scalar::kComputesIn<scalar::Add, T>) {
      return Launch(stream, args.outer * ways * args.inner, ReduceKernel<T>{args, ways});
    } else {
      return cudaErrorInvalidValue;
    }
  });
}

}  // namespace tensoryard::cuda
