#include <algorithm>

#include "engine/backend/quantization.h"
#include "engine/cuda/kernels.h"
#include "engine/cuda/launch.h"

namespace tensoryard::cuda {
namespace {

template <typename T>
TY_HOST_DEVICE std::uint64_t MagnitudeBits(T value) {
  return BitsAs<BitsOf<T>>(value) << 1 >> 1;
}

// For kernels whose blocks each sum up a share of the values, and then make one atomic update.
std::int64_t BlocksToSummarize(std::int64_t count) {
  return std::min(CeilDiv(count, std::int64_t{16} * kBlockThreads),
                  kResidentThreads / kBlockThreads);
}

template <typename T>
struct MaxMagnitudeKernel {
  struct Shared {
    Counter bits[kBlockThreads];
  };

  TY_HOST_DEVICE void operator()(std::int64_t block, Shared& shared) const {
    const auto larger = [](Counter a, Counter b) { return a > b ? a : b; };
    EachThread([&](int thread) {
      Counter bits = 0;
      const std::int64_t step = blocks * kBlockThreads;
      for (std::int64_t i = (block * kBlockThreads) + thread; i < count; i += 4 * step) {
        // Several loads at once, to cover the memory's latency.
        TY_UNROLL
        for (int k = 0; k < 4; ++k)
          bits = larger(bits, MagnitudeBits(values[Least(i + (k * step), count - 1)]));
      }
      shared.bits[thread] = bits;
    });
    MergeAcross(shared.bits, kBlockThreadBits, 1, larger);
    LastPhase([&](int thread) {
      if (thread == 0) AtomicMax(largest, shared.bits[0]);
    });
  }

  const T* values;
  std::int64_t count;
  std::int64_t blocks;
  Counter* largest;
};

template <typename T>
struct HistogramKernel {
  static constexpr int kBins = 1 << kHistogramBits;
  struct Shared {
    unsigned counts[kBins];
  };

  TY_HOST_DEVICE void operator()(std::int64_t block, Shared& shared) const {
    EachThread([&](int thread) {
      for (int bin = thread; bin < kBins; bin += kBlockThreads) shared.counts[bin] = 0;
    });
    EachThread([&](int thread) {
      for (std::int64_t i = (block * kBlockThreads) + thread; i < args.values.count;
           i += blocks * kBlockThreads) {
        const std::uint64_t bits = MagnitudeBits(static_cast<const T*>(args.values.data)[i]);
        const std::uint64_t bin = (bits >> args.shift) - args.first_bin;
        if (bits != 0 && bin < kBins) AtomicAdd(shared.counts + bin, 1U);
      }
    });
    LastPhase([&](int thread) {
      for (int bin = thread; bin < kBins; bin += kBlockThreads) {
        if (shared.counts[bin] != 0) AtomicAdd(histogram + bin, Counter{shared.counts[bin]});
      }
    });
  }

  HistogramArgs args;
  std::int64_t blocks;
  Counter* histogram;
};

template <typename T, typename Code>
struct QuantizedArrays {
  explicit QuantizedArrays(const QuantizeArgs& args)
      : values(static_cast<T*>(args.values.data)),
        count(args.values.count),
        ranges(static_cast<Quantizer<T, Code>*>(args.ranges)),
        codes(static_cast<Code*>(args.codes)) {}

  T* values;
  std::int64_t count;
  Quantizer<T, Code>* ranges;
  Code* codes;
};

// Sixteen neighbouring threads share each range.
constexpr int kRangeWayBits = 4;

template <typename T, typename Code>
struct RangeKernel {
  struct Span {
    T low;
    T high;
  };
  struct Shared {
    Span spans[kBlockThreads];
  };

  TY_HOST_DEVICE void operator()(std::int64_t block, Shared& shared) const {
    constexpr int kWays = 1 << kRangeWayBits;
    const auto range_of = [&](int thread) { return ((block * kBlockThreads) + thread) / kWays; };
    const auto merge = [](Span a, Span b) {
      return Span{Least(a.low, b.low), b.high > a.high ? b.high : a.high};
    };
    EachThread([&](int thread) {
      const std::int64_t first = range_of(thread) * kQuantizationBlock;
      Span span = {kLargest<T>, kLowest<T>};
      TY_UNROLL
      for (int k = 0; k < kQuantizationBlock; k += kWays) {
        const T value = arrays.values[Least(first + k + (thread % kWays), arrays.count - 1)];
        span = merge(span, {value, value});
      }
      shared.spans[thread] = span;
    });
    MergeAcross(shared.spans, kRangeWayBits, 1, merge);
    LastPhase([&](int thread) {
      if (thread % kWays != 0 || range_of(thread) * kQuantizationBlock >= arrays.count) return;
      arrays.ranges[range_of(thread)] =
          Quantizer<T, Code>::Covering(shared.spans[thread].low, shared.spans[thread].high);
    });
  }

  QuantizedArrays<T, Code> arrays;
};

template <typename T, typename Code>
struct EncodeKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    arrays.codes[i] = arrays.ranges[i / kQuantizationBlock].Encode(arrays.values[i]);
  }

  QuantizedArrays<T, Code> arrays;
};

template <typename T, typename Code>
struct DecodeKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    arrays.values[i] = arrays.ranges[i / kQuantizationBlock].Decode(arrays.codes[i]);
  }

  QuantizedArrays<T, Code> arrays;
};

// The threads read neighbouring values, and then each gathers the bits of one group of them.
template <typename T>
struct MarkKernel {
  static constexpr int kGroup = kValuesPerMarks;
  struct Shared {
    // The spare bytes spread the groups over the banks.
    std::uint8_t flags[kBlockThreads][kGroup + 4];
  };

  TY_HOST_DEVICE void operator()(std::int64_t block, Shared& shared) const {
    const auto threshold = static_cast<T>(args.threshold);
    const std::int64_t first = block * kBlockThreads * kGroup;
    EachThread([&](int thread) {
      for (int i = thread; i < kBlockThreads * kGroup; i += kBlockThreads) {
        const T value =
            first + i < args.values.count ? static_cast<const T*>(args.values.data)[first + i] : 0;
        shared.flags[i / kGroup][i % kGroup] = value <= -threshold ? 3 : value >= threshold ? 1 : 0;
      }
    });
    LastPhase([&](int thread) {
      if (first + (std::int64_t{thread} * kGroup) >= args.values.count) return;
      ThresholdMarks marks{};
      for (int bit = 0; bit < kGroup; ++bit) {
        const std::uint32_t flags = shared.flags[thread][bit];
        marks.sent |= (flags & 1) << bit;
        marks.negative |= (flags >> 1) << bit;
      }
      args.marks[(block * kBlockThreads) + thread] = marks;
    });
  }

  ThresholdArgs args;
};

template <typename T>
struct ExpandKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const ThresholdMarks marks = args.marks[i / kValuesPerMarks];
    const std::uint32_t bit = 1U << (i % kValuesPerMarks);
    const auto value =
        static_cast<T>((marks.negative & bit) != 0 ? -args.threshold : args.threshold);
    static_cast<T*>(args.values.data)[i] = (marks.sent & bit) != 0 ? value : 0;
  }

  ThresholdArgs args;
};

}  // namespace

cudaError_t LaunchMaxMagnitude(cudaStream_t stream, const Reals& values, void* bits) {
  const std::int64_t blocks = BlocksToSummarize(values.count);
  return VisitRealFloat(values.dtype, [&]<typename T>(T) {
    return LaunchBlocks(stream, blocks,
                        MaxMagnitudeKernel<T>{static_cast<const T*>(values.data), values.count,
                                              blocks, static_cast<Counter*>(bits)});
  });
}

cudaError_t LaunchCountMagnitudes(cudaStream_t stream, const HistogramArgs& args, void* histogram) {
  const std::int64_t blocks = BlocksToSummarize(args.values.count);
  return VisitRealFloat(args.values.dtype, [&]<typename T>(T) {
    return LaunchBlocks(stream, blocks,
                        HistogramKernel<T>{args, blocks, static_cast<Counter*>(histogram)});
  });
}

cudaError_t LaunchQuantize(cudaStream_t stream, const QuantizeArgs& args) {
  return VisitQuantizer(
      args.values.dtype, args.code_dtype, [&]<typename T, typename Code>(T, Code) {
        const QuantizedArrays<T, Code> arrays(args);
        const cudaError_t error = LaunchBlocks(
            stream, CeilDiv(arrays.count, kQuantizationBlock * (kBlockThreads >> kRangeWayBits)),
            RangeKernel<T, Code>{arrays});
        return error != cudaSuccess ? error
                                    : Launch(stream, arrays.count, EncodeKernel<T, Code>{arrays});
      });
}

cudaError_t LaunchDequantize(cudaStream_t stream, const QuantizeArgs& args) {
  return VisitQuantizer(args.values.dtype, args.code_dtype,
                        [&]<typename T, typename Code>(T, Code) {
                          return Launch(stream, args.values.count,
                                        DecodeKernel<T, Code>{QuantizedArrays<T, Code>(args)});
                        });
}

cudaError_t LaunchMarkThreshold(cudaStream_t stream, const ThresholdArgs& args) {
  return VisitRealFloat(args.values.dtype, [&]<typename T>(T) {
    return LaunchBlocks(stream, CeilDiv(args.values.count, kValuesPerMarks * kBlockThreads),
                        MarkKernel<T>{args});
  });
}

cudaError_t LaunchExpandThreshold(cudaStream_t stream, const ThresholdArgs& args) {
  return VisitRealFloat(args.values.dtype, [&]<typename T>(T) {
    return Launch(stream, args.values.count, ExpandKernel<T>{args});
  });
}

}  // namespace tensoryard::cuda
