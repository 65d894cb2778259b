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

template <typename T>
struct MaxMagnitudeKernel {
  TY_HOST_DEVICE void operator()(std::int64_t thread) const {
    Counter bits = 0;
    for (std::int64_t i = thread; i < count; i += kResidentThreads) {
      bits = MagnitudeBits(values[i]) > bits ? MagnitudeBits(values[i]) : bits;
    }
    AtomicMax(largest, bits);
  }

  const T* values;
  std::int64_t count;
  Counter* largest;
};

template <typename T>
struct HistogramKernel {
  static constexpr std::uint64_t kBins = std::uint64_t{1} << kHistogramBits;

  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::uint64_t bits = MagnitudeBits(static_cast<const T*>(args.values.data)[i]);
    const std::uint64_t bin = (bits >> args.shift) - args.first_bin;
    if (bits != 0 && bin < kBins)
      AtomicIncrement(histograms + (i % kHistogramCopies * kBins) + bin);
  }

  HistogramArgs args;
  Counter* histograms;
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

template <typename T, typename Code>
struct RangeKernel {
  TY_HOST_DEVICE void operator()(std::int64_t block) const {
    const std::int64_t first = block * kQuantizationBlock;
    T low = arrays.values[first];
    T high = low;
    for (std::int64_t i = first; i < first + kQuantizationBlock && i < arrays.count; ++i) {
      low = arrays.values[i] < low ? arrays.values[i] : low;
      high = arrays.values[i] > high ? arrays.values[i] : high;
    }
    arrays.ranges[block] = Quantizer<T, Code>::Covering(low, high);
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

template <typename T>
struct MarkKernel {
  TY_HOST_DEVICE void operator()(std::int64_t group) const {
    const auto threshold = static_cast<T>(args.threshold);
    const std::int64_t first = group * kValuesPerMarks;
    ThresholdMarks marks{};
    for (int bit = 0; bit < kValuesPerMarks && first + bit < args.values.count; ++bit) {
      const T value = static_cast<const T*>(args.values.data)[first + bit];
      marks.sent |= static_cast<std::uint32_t>(value >= threshold || value <= -threshold) << bit;
      marks.negative |= static_cast<std::uint32_t>(value <= -threshold) << bit;
    }
    args.marks[group] = marks;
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
  return VisitRealFloat(values.dtype, [&]<typename T>(T) {
    return Launch(stream, std::min(values.count, kResidentThreads),
                  MaxMagnitudeKernel<T>{static_cast<const T*>(values.data), values.count,
                                        static_cast<Counter*>(bits)});
  });
}

cudaError_t LaunchCountMagnitudes(cudaStream_t stream, const HistogramArgs& args,
                                  void* histograms) {
  return VisitRealFloat(args.values.dtype, [&]<typename T>(T) {
    return Launch(stream, args.values.count,
                  HistogramKernel<T>{args, static_cast<Counter*>(histograms)});
  });
}

cudaError_t LaunchQuantize(cudaStream_t stream, const QuantizeArgs& args) {
  return VisitQuantizer(
      args.values.dtype, args.code_dtype, [&]<typename T, typename Code>(T, Code) {
        const QuantizedArrays<T, Code> arrays(args);
        const cudaError_t error =
            Launch(stream, CeilDiv(arrays.count, kQuantizationBlock), RangeKernel<T, Code>{arrays});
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
    return Launch(stream, CeilDiv(args.values.count, kValuesPerMarks), MarkKernel<T>{args});
  });
}

cudaError_t LaunchExpandThreshold(cudaStream_t stream, const ThresholdArgs& args) {
  return VisitRealFloat(args.values.dtype, [&]<typename T>(T) {
    return Launch(stream, args.values.count, ExpandKernel<T>{args});
  });
}

}  // namespace tensoryard::cuda
