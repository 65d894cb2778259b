// Ranges and random numbers.

#include <cmath>
#include <numbers>
#include <span>

#include "engine/cpu/converter.h"
#include "engine/cpu/cpu_stream.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/generate.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// After those two.
#include "engine/cpu/two_part_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr std::int64_t kBlock = CpuStream::kBlock;

// Fills every `stride`th double. Where a multiple of the step overflows, the sum may still fit.
void FillReals(double start, double step, std::int64_t first, int count, int stride, double* to) {
  const double scale = std::isfinite(step * static_cast<double>(first + count)) ? 1 : 2;
  const auto base = static_cast<double>(first);
  const double origin = start / scale;
  const double pace = step / scale;
  for (int i = 0; i < count; ++i)
    to[std::int64_t{i} * stride] = (origin + ((base + i) * pace)) * scale;
  if (first == 0) to[0] = start;
}

void FillRange(const RangeArgs& args, std::int64_t first, std::int64_t count, void* to) {
  if (IsIntegerOrBool(args.dtype)) {
    const std::uint64_t start = *static_cast<const std::uint64_t*>(args.start);
    const std::uint64_t step = *static_cast<const std::uint64_t*>(args.step);
    for (std::int64_t i = 0; i < count; ++i)
      static_cast<std::uint64_t*>(to)[i] = start + ((first + i) * step);
    return;
  }
  const auto parts = static_cast<int>(ComponentCount(args.dtype));
  for (int part = 0; part < parts; ++part) {
    FillReals(static_cast<const double*>(args.start)[part],
              static_cast<const double*>(args.step)[part], first, static_cast<int>(count), parts,
              static_cast<double*>(to) + part);
  }
}

// The two halves of consecutive blocks of Philox4x32-10.
struct RandomBits {
  alignas(64) std::uint64_t low[kBlock];
  alignas(64) std::uint64_t high[kBlock];
};

// Each word is the lower half of a 64-bit lane. The products ignore the upper half.
void Philox(std::uint64_t seed, std::int64_t first, std::int64_t count, RandomBits& bits) {
  const hn::ScalableTag<std::uint64_t> d;
  const hn::Repartition<std::uint32_t, decltype(d)> words;
  for (std::int64_t i = 0; i < count; i += hn::MaxLanes(d)) {
    auto x0 = hn::Iota(d, first + i);
    auto x1 = hn::ShiftRight<32>(x0);
    auto x2 = hn::Zero(d);
    auto x3 = hn::Zero(d);
    HWY_UNROLL(10)
    for (std::uint64_t round = 0; round < 10; ++round) {
      const auto one = hn::MulEven(hn::BitCast(words, x0), hn::Set(words, 0xD2511F53));
      const auto other = hn::MulEven(hn::BitCast(words, x2), hn::Set(words, 0xCD9E8D57));
      x0 = hn::Xor3(hn::ShiftRight<32>(other), x1, hn::Set(d, seed + (round * 0x9E3779B9)));
      x2 = hn::Xor3(hn::ShiftRight<32>(one), x3, hn::Set(d, (seed >> 32) + (round * 0xBB67AE85)));
      x1 = other;
      x3 = one;
    }
    const auto lower = hn::Set(d, 0xFFFFFFFF);
    hn::Store(hn::OrAnd(hn::ShiftLeft<32>(x1), x0, lower), d, bits.low + i);
    hn::Store(hn::OrAnd(hn::ShiftLeft<32>(x3), x2, lower), d, bits.high + i);
  }
}

// In [0, 1), with this many bits.
void FillFractions(const std::uint64_t* bits, int digits, std::int64_t count, double* to) {
  const double unit = 1 / static_cast<double>(std::uint64_t{1} << digits);
  for (std::int64_t i = 0; i < count; ++i)
    to[i] = static_cast<double>(static_cast<std::int64_t>(bits[i] >> (64 - digits))) * unit;
}

#if TY_HAS_VECTOR_MATH

// Replaces each value by what `library` gives for it, but seldom calls that. `precise` computes the
// same function with extra digits. If its result lies more than `margin` last places from halfway
// between two doubles, the library must give the nearer one. Only the other values go to `library`.
template <typename Precise, typename Library>
HWY_INLINE void MapAsLibraryDoes(double* values, std::int64_t count, double margin, Precise precise,
                                 Library library) {
  const hn::ScalableTag<double> d;
  const hn::RebindToSigned<decltype(d)> di;
  constexpr std::int64_t kLanes = hn::MaxLanes(d);
  std::int64_t doubtful[kBlock + kLanes];
  std::size_t doubts = 0;
  for (std::int64_t i = 0; i < count; i += kLanes) {
    const auto x = hn::Load(d, values + i);
    const auto [high, low] = precise(x);
    const auto is_doubtful = hn::MulAdd(low, hn::Set(d, 0.5 / (0.5 - margin)), high) != high;
    hn::Store(hn::IfThenElse(is_doubtful, x, high), d, values + i);
    doubts +=
        hn::CompressStore(hn::Iota(di, i), hn::RebindMask(di, is_doubtful), di, doubtful + doubts);
  }
  for (const std::int64_t i : std::span(doubtful, doubts)) values[i] = library(values[i]);
}

// Each margin is the error beyond a half that glibc states, plus our own.
void TakeLogs(double* values, std::int64_t count) {
  MapAsLibraryDoes(
      values, count, 0.02 + 0.04, [](Vector<double> x) HWY_ATTR { return PreciseLog(x); },
      [](double x) { return std::log(x); });
}

void TakeCosines(double* angles, std::int64_t count) {
  MapAsLibraryDoes(
      angles, count, 0.05 + 0.01, [](Vector<double> x) HWY_ATTR { return PreciseCos(x); },
      [](double x) { return std::cos(x); });
}

// For results that will be rounded to float32, where the last bits of a double seldom count.
void FillSingleNormals(const double* levels, const double* angles, std::int64_t count, double* to) {
  const hn::ScalableTag<double> d;
  const hn::Rebind<float, decltype(d)> narrow;
  constexpr std::int64_t kLanes = hn::MaxLanes(d);
  for (std::int64_t i = 0; i < count; i += kLanes) {
    const auto radius = hn::Sqrt(hn::Set(d, -2) * LogOf(hn::Load(d, levels + i)));
    const auto value = radius * CosOf(hn::Load(d, angles + i));
    hn::StoreU(value, d, to + i);
    const auto margin = hn::MulAdd(hn::Abs(value), hn::Set(d, 0x1p-46), hn::Set(d, 0x1p-60));
    if (hn::AllTrue(narrow,
                    hn::DemoteTo(narrow, value - margin) == hn::DemoteTo(narrow, value + margin)))
      continue;
    for (std::int64_t k = i; k < i + kLanes; ++k)
      to[k] = std::sqrt(-2 * std::log(levels[k])) * std::cos(angles[k]);
  }
}

#else

void TakeLogs(double* values, std::int64_t count) {
  for (double& value : std::span(values, count)) value = std::log(value);
}

void TakeCosines(double* angles, std::int64_t count) {
  for (double& angle : std::span(angles, count)) angle = std::cos(angle);
}

#endif

// Box and Muller's method. The C library's functions define what a seed gives, so vectors stand in
// for them only where they are sure to round alike. This fills whole vectors, past `count`.
void FillNormals(const RandomBits& bits, [[maybe_unused]] DType dtype, std::int64_t count,
                 double* to) {
  count = RoundUp(count, hn::MaxLanes(hn::ScalableTag<double>()));
  alignas(64) double levels[kBlock];
  alignas(64) double angles[kBlock];
  FillFractions(bits.low, 53, count, levels);
  FillFractions(bits.high, 53, count, angles);
  for (std::int64_t i = 0; i < count; ++i) {
    levels[i] = 1 - levels[i];
    angles[i] *= 2 * std::numbers::pi;
  }
#if TY_HAS_VECTOR_MATH
  if (dtype == DType::kFloat32) return FillSingleNormals(levels, angles, count, to);
#endif
  TakeLogs(levels, count);
  TakeCosines(angles, count);
  for (std::int64_t i = 0; i < count; ++i) to[i] = std::sqrt(-2 * levels[i]) * angles[i];
}

// Gives int64 for integers, and otherwise float64.
void FillRandom(const RandomArgs& args, std::int64_t first, std::int64_t count, void* to) {
  RandomBits bits;
  Philox(args.seed, first, count, bits);
  if (args.distribution == Distribution::kNormal)
    return FillNormals(bits, args.dtype, count, static_cast<double*>(to));
  if (args.distribution == Distribution::kUniform)
    return FillFractions(bits.low, args.uniform_digits(), count, static_cast<double*>(to));
  // The top of the range times 128 bits, whose bias is below 2^-64.
  const auto low = static_cast<std::uint64_t>(args.low);
  const __uint128_t range = static_cast<std::uint64_t>(args.high) - low;
  for (std::int64_t i = 0; i < count; ++i) {
    static_cast<std::uint64_t*>(to)[i] =
        low +
        static_cast<std::uint64_t>(((range * bits.low[i]) + ((range * bits.high[i]) >> 64)) >> 64);
  }
}

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {

HWY_EXPORT(FillRange);
HWY_EXPORT(FillRandom);

absl::Status CpuStream::Range(const RangeArgs& args) {
  const Converter round(args.out_dtype, args.dtype);
  return Produce(args.out, args.count, ItemSize(args.out_dtype),
                 [&](auto first, auto count, void* to) {
                   Scratch wide;
                   HWY_DYNAMIC_DISPATCH(FillRange)(args, first, count, wide.bytes);
                   round(to, wide.bytes, count);
                 });
}

absl::Status CpuStream::Random(const RandomArgs& args) {
  const Converter round(args.dtype, IsIntegerOrBool(args.dtype) ? DType::kInt64 : DType::kFloat64);
  return Produce(args.out, args.count, ItemSize(args.dtype), [&](auto first, auto count, void* to) {
    Scratch wide;
    HWY_DYNAMIC_DISPATCH(FillRandom)(args, first, count, wide.bytes);
    round(to, wide.bytes, count);
  });
}

}  // namespace tensoryard::cpu
#endif
