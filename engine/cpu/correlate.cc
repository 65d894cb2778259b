// Sliding sums of products, taken directly.

#include <algorithm>

#include "engine/backend/device.h"
#include "engine/core/element_cast.h"
#include "engine/core/status.h"
#include "engine/cpu/cpu_stream.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/correlate.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Each lane of kVectors vectors has an output of its own, so no sum depends on the vectors' width.
template <int kVectors, typename T>
HWY_INLINE void SlideVectors(const T* x, const T* kernel, std::int64_t taps, std::int64_t step,
                             T* out) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t kLanes = hn::MaxLanes(d);
  hn::Vec<decltype(d)> sums[kVectors];
  HWY_UNROLL(8)
  for (int v = 0; v < kVectors; ++v) sums[v] = hn::Zero(d);
  for (std::int64_t j = 0; j < taps * step; j += step) {
    const auto tap = hn::Set(d, kernel[j]);
    HWY_UNROLL(8)
    for (int v = 0; v < kVectors; ++v)
      sums[v] = hn::MulAdd(hn::LoadU(d, x + j + (v * kLanes)), tap, sums[v]);
  }
  HWY_UNROLL(8)
  for (int v = 0; v < kVectors; ++v) hn::StoreU(sums[v], d, out + (v * kLanes));
}

template <typename T>
void SlideAs(const T* x, const T* kernel, std::int64_t taps, std::int64_t step, std::int64_t count,
             T* out) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t kLanes = hn::MaxLanes(d);
  if (count < kLanes) {
    auto sums = hn::Zero(d);
    for (std::int64_t j = 0; j < taps * step; j += step)
      sums = hn::MulAdd(hn::LoadN(d, x + j, count), hn::Set(d, kernel[j]), sums);
    return hn::StoreN(sums, d, out, count);
  }
  // The last vectors overlap those before them, and give some outputs a second time.
  const bool is_long = count >= 8 * kLanes;
  const std::int64_t group = is_long ? 8 * kLanes : kLanes;
  for (std::int64_t first = 0; first < count; first += group) {
    const std::int64_t at = std::min(first, count - group);
    if (is_long) {
      SlideVectors<8>(x + at, kernel, taps, step, out + at);
    } else {
      SlideVectors<1>(x + at, kernel, taps, step, out + at);
    }
  }
}

// out[i] is the sum of x[i + j * step] * kernel[j * step], for int64, float32 or float64.
void Slide(DType dtype, const void* x, const void* kernel, std::int64_t taps, std::int64_t step,
           std::int64_t count, void* out) {
  const auto slide = [&]<typename T>(T) HWY_ATTR {
    SlideAs(static_cast<const T*>(x), static_cast<const T*>(kernel), taps, step, count,
            static_cast<T*>(out));
  };
  return dtype == DType::kInt64 ? slide(std::uint64_t{}) : VisitRealFloat(dtype, slide);
}

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {
namespace {

HWY_EXPORT(Slide);

// At most a block of outputs, each as one running sum.
template <typename T>
void SlideBlock(DType dtype, const T* x, const T* kernel, std::int64_t taps, std::int64_t count,
                T* out) {
  const auto slide = HWY_DYNAMIC_POINTER(Slide);
  if constexpr (kIsComplex<T>) {
    // Both parts of x slide together, under each part of the kernel in turn.
    T by_imag[CpuStream::kBlock];
    slide(ComponentType(dtype), x, &kernel->real, taps, 2, 2 * count, out);
    slide(ComponentType(dtype), x, &kernel->imag, taps, 2, 2 * count, by_imag);
    for (std::int64_t i = 0; i < count; ++i)
      out[i] = {out[i].real - by_imag[i].imag, out[i].imag + by_imag[i].real};
  } else {
    slide(dtype, x, kernel, taps, 1, count, out);
  }
}

// A long kernel goes in runs of taps, whose sums are added up in double precision.
template <typename T>
void CorrelateBlock(const Stream& stream, const CorrelateArgs& args, const T* x, std::int64_t count,
                    T* out) {
  const T* const kernel = static_cast<const T*>(args.kernel);
  const std::int64_t run = Threshold(256, 8);
  if (args.taps <= run) return SlideBlock(args.dtype, x, kernel, args.taps, count, out);
  WideSum<T> totals[CpuStream::kBlock];
  std::fill_n(totals, count, WideSum<T>{});
  for (std::int64_t tap = 0; tap < args.taps && !stream.cancelled(); tap += run) {
    SlideBlock(args.dtype, x + tap, kernel + tap, std::min(run, args.taps - tap), count, out);
    for (std::int64_t i = 0; i < count; ++i) totals[i] = totals[i] + Cast<WideSum<T>>(out[i]);
  }
  for (std::int64_t i = 0; i < count; ++i) out[i] = Cast<T>(totals[i]);
}

template <typename T>
absl::Status CorrelateByBlocks(CpuStream& stream, const CorrelateArgs& args) {
  const std::int64_t length = args.out_length();
  // With a long kernel, shorter blocks give more cores a share.
  const std::int64_t block =
      std::min(CpuStream::BlockLength() / (args.taps > 4096 ? 4 : 1), length);
  const std::int64_t in_line = CeilDiv(length, block);
  const double nanoseconds =
      10 + (static_cast<double>(block) * static_cast<double>(args.taps + 8) / 16);
  return stream.TryEachRun(
      {args.lines * in_line, nanoseconds}, [&](std::int64_t first, std::int64_t count, std::byte*) {
        std::int64_t line = first / in_line;
        for (std::int64_t at = first % in_line * block; count > 0; --count) {
          CorrelateBlock(stream, args, static_cast<const T*>(args.x) + (line * args.length) + at,
                         std::min(block, length - at),
                         static_cast<T*>(args.out) + (line * length) + at);
          at += block;
          if (at >= length) {
            at = 0;
            ++line;
          }
        }
        return absl::OkStatus();
      });
}

// Gives `sums` the dot product of each run of taps for each output, as (lines, runs, outputs). A
// run serves all the outputs of its line while it is in the cache.
absl::Status DotRuns(CpuStream& stream, const CorrelateArgs& args, std::int64_t run, void* sums) {
  const std::int64_t width = ItemSize(args.dtype);
  const std::int64_t length = args.out_length();
  const std::int64_t runs = CeilDiv(args.taps, run);
  const double nanoseconds = static_cast<double>(length) * (50 + (static_cast<double>(run) / 8));
  return stream.TryEachRun(
      {args.lines * runs, nanoseconds}, [&](std::int64_t first, std::int64_t count, std::byte*) {
        absl::Status status;
        for (std::int64_t i = first * length; i < (first + count) * length && status.ok(); ++i) {
          const std::int64_t tap = i / length % runs * run;
          const std::int64_t start = (i / length / runs * args.length) + tap + (i % length);
          status = stream.Dot({.accumulator = args.dtype,
                               .input_dtype = args.dtype,
                               .count = std::min(run, args.taps - tap),
                               .out = static_cast<std::byte*>(sums) + (i * width),
                               .x = static_cast<const std::byte*>(args.x) + (start * width),
                               .y = static_cast<const std::byte*>(args.kernel) + (tap * width)});
        }
        return status;
      });
}

template <typename T>
absl::Status CorrelateByDots(CpuStream& stream, const CorrelateArgs& args) {
  const std::int64_t run = Threshold(8192, 100);
  if (args.taps <= run) return DotRuns(stream, args, args.taps, args.out);
  const std::int64_t length = args.out_length();
  const std::int64_t runs = CeilDiv(args.taps, run);
  const std::int64_t bytes = args.lines * runs * length * ItemSize(args.dtype);
  TY_ASSIGN_OR_RETURN(const Block memory, stream.device().Allocate(bytes, stream));
  TY_RETURN_IF_ERROR(DotRuns(stream, args, run, memory.get()));
  return stream.TryEachRun({args.lines * length, static_cast<double>(runs)},
                           [&](std::int64_t first, std::int64_t count, std::byte*) {
                             for (std::int64_t i = first; i < first + count; ++i) {
                               const T* sums = reinterpret_cast<const T*>(memory.get()) +
                                               (i / length * runs * length) + (i % length);
                               WideSum<T> total = {};
                               for (std::int64_t j = 0; j < runs; ++j)
                                 total = total + Cast<WideSum<T>>(sums[j * length]);
                               static_cast<T*>(args.out)[i] = Cast<T>(total);
                             }
                             return absl::OkStatus();
                           });
}

}  // namespace

absl::Status CpuStream::Correlate(const CorrelateArgs& args) {
  // So few outputs cannot fill the vectors, but their taps can.
  const bool has_few_outputs =
      args.out_length() < Threshold(64, 4) && args.taps >= Threshold(64, 4) * args.out_length();
  return VisitAccumulator(args.dtype, [&]<typename T>(T) {
    return has_few_outputs ? CorrelateByDots<T>(*this, args) : CorrelateByBlocks<T>(*this, args);
  });
}

}  // namespace tensoryard::cpu
#endif
