// Ranges and random numbers.

#include <cmath>

#include "engine/cuda/array_kernels.h"
#include "engine/cuda/launch.h"

namespace tensoryard::cuda {
namespace {

struct IntegerRangeKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::uint64_t value = start + (i * step);
    if (args.dtype == DType::kUint64) return StoreAs(args.out_dtype, args.out, i, value);
    StoreAs(args.out_dtype, args.out, i, static_cast<std::int64_t>(value));
  }

  RangeArgs args;
  std::uint64_t start;
  std::uint64_t step;
};

struct FloatRangeKernel {
  // Where a multiple of the step overflows, the sum may still fit.
  TY_HOST_DEVICE static double Part(double origin, double pace, double i) {
    if (i == 0) return origin;
    return std::fabs(i * pace) <= kLargest<double> ? origin + (i * pace)
                                                   : ((origin / 2) + (i * (pace / 2))) * 2;
  }

  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const auto steps = static_cast<double>(i);
    StoreAs(
        args.out_dtype, args.out, i,
        Complex<double>{Part(start.real, step.real, steps), Part(start.imag, step.imag, steps)});
  }

  RangeArgs args;
  Complex<double> start;
  Complex<double> step;
};

// The two halves of one block of Philox4x32-10.
struct PhiloxBlock {
  TY_HOST_DEVICE PhiloxBlock(std::uint64_t seed, std::uint64_t counter) {
    std::uint32_t x[4] = {static_cast<std::uint32_t>(counter),
                          static_cast<std::uint32_t>(counter >> 32)};
    TY_UNROLL
    for (std::uint32_t round = 0; round < 10; ++round) {
      const std::uint64_t one = std::uint64_t{x[0]} * 0xD2511F53U;
      const std::uint64_t other = std::uint64_t{x[2]} * 0xCD9E8D57U;
      x[0] = static_cast<std::uint32_t>((other >> 32) ^ x[1] ^
                                        (seed + (round * std::uint64_t{0x9E3779B9})));
      x[2] = static_cast<std::uint32_t>((one >> 32) ^ x[3] ^
                                        ((seed >> 32) + (round * std::uint64_t{0xBB67AE85})));
      x[1] = static_cast<std::uint32_t>(other);
      x[3] = static_cast<std::uint32_t>(one);
    }
    low = (std::uint64_t{x[1]} << 32) | x[0];
    high = (std::uint64_t{x[3]} << 32) | x[2];
  }

  std::uint64_t low;
  std::uint64_t high;
};

// In [0, 1), with this many bits.
TY_HOST_DEVICE double FractionOf(std::uint64_t bits, int digits) {
  return static_cast<double>(bits >> (64 - digits)) * PowerOfTwo(-digits);
}

struct RandomKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const PhiloxBlock bits(args.seed, i);
    if (args.distribution == Distribution::kIntegers) {
      const auto low = static_cast<std::uint64_t>(args.low);
      const __uint128_t range = static_cast<std::uint64_t>(args.high) - low;
      const auto above =
          static_cast<std::uint64_t>(((range * bits.low) + ((range * bits.high) >> 64)) >> 64);
      return StoreAs(args.dtype, args.out, i, static_cast<std::int64_t>(low + above));
    }
    constexpr double kTurn = 6.28318530717958647693;
    const double value = args.distribution == Distribution::kUniform
                             ? FractionOf(bits.low, digits)
                             : std::sqrt(-2 * std::log(1 - FractionOf(bits.low, 53))) *
                                   std::cos(kTurn * FractionOf(bits.high, 53));
    StoreAs(args.dtype, args.out, i, value);
  }

  RandomArgs args;
  int digits;
};

}  // namespace

cudaError_t LaunchRange(cudaStream_t stream, const RangeArgs& args) {
  if (IsIntegerOrBool(args.dtype)) {
    return Launch(stream, args.count,
                  IntegerRangeKernel{args, *static_cast<const std::uint64_t*>(args.start),
                                     *static_cast<const std::uint64_t*>(args.step)});
  }
  return Launch(stream, args.count,
                FloatRangeKernel{args, LoadAs<Complex<double>>(args.dtype, args.start, 0),
                                 LoadAs<Complex<double>>(args.dtype, args.step, 0)});
}

cudaError_t LaunchRandom(cudaStream_t stream, const RandomArgs& args) {
  return Launch(stream, args.count, RandomKernel{args, args.uniform_digits()});
}

}  // namespace tensoryard::cuda
