#include <algorithm>

#include "engine/backend/quantization.h"
#include "engine/cpu/cpu_stream.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/quantize.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T, typename Code>
void EncodeBlock(const T* HWY_RESTRICT values, std::int64_t count, Quantizer<T, Code>& range,
                 Code* HWY_RESTRICT codes) {
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
  const auto filler = hn::Set(d, values[0]);
  auto low = filler;
  auto high = filler;
  for (std::int64_t i = 0; i < count; i += lanes) {
    const auto some = i + lanes <= count ? hn::LoadU(d, values + i)
                                         : hn::LoadNOr(filler, d, values + i, count - i);
    low = hn::Min(low, some);
    high = hn::Max(high, some);
  }
  const auto quantizer =
      Quantizer<T, Code>::Covering(hn::ReduceMin(d, low), hn::ReduceMax(d, high));
  range = quantizer;
  for (std::int64_t i = 0; i < count; ++i) {
    if constexpr (kIsNarrowFloat<Code>) {
      codes[i].bits = quantizer.Encode(values[i]).bits;
    } else {
      codes[i] = quantizer.Encode(values[i]);
    }
  }
}

template <typename T, typename Code>
void DecodeBlock(const Code* HWY_RESTRICT codes, std::int64_t count, Quantizer<T, Code> quantizer,
                 T* HWY_RESTRICT values) {
  for (std::int64_t i = 0; i < count; ++i) {
    if constexpr (kIsNarrowFloat<Code>) {
      values[i] = quantizer.Decode(Code{codes[i].bits});
    } else {
      values[i] = quantizer.Decode(codes[i]);
    }
  }
}

// `first` is a multiple of the block size in both.

void EncodeRange(const QuantizeArgs& args, std::int64_t first, std::int64_t count) {
  VisitQuantizer(args.values.dtype, args.code_dtype, [&]<typename T, typename Code>(T, Code) {
    for (std::int64_t i = first; i < first + count; i += kQuantizationBlock) {
      EncodeBlock(static_cast<const T*>(args.values.data) + i,
                  std::min(kQuantizationBlock, first + count - i),
                  static_cast<Quantizer<T, Code>*>(args.ranges)[i / kQuantizationBlock],
                  static_cast<Code*>(args.codes) + i);
    }
  });
}

void DecodeRange(const QuantizeArgs& args, std::int64_t first, std::int64_t count, void* out) {
  VisitQuantizer(args.values.dtype, args.code_dtype, [&]<typename T, typename Code>(T, Code) {
    for (std::int64_t i = first; i < first + count; i += kQuantizationBlock) {
      DecodeBlock(static_cast<const Code*>(args.codes) + i,
                  std::min(kQuantizationBlock, first + count - i),
                  static_cast<const Quantizer<T, Code>*>(args.ranges)[i / kQuantizationBlock],
                  static_cast<T*>(out) + (i - first));
    }
  });
}

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {

static_assert(CpuStream::kBlock % kQuantizationBlock == 0);

HWY_EXPORT(EncodeRange);
HWY_EXPORT(DecodeRange);

absl::Status CpuStream::Quantize(const QuantizeArgs& args) {
  return ForEachRange(args.values.count, ItemSize(args.values.dtype), [&](auto first, auto count) {
    HWY_DYNAMIC_DISPATCH(EncodeRange)(args, first, count);
  });
}

absl::Status CpuStream::Dequantize(const QuantizeArgs& args) {
  return Produce(args.values.data, args.values.count, ItemSize(args.values.dtype),
                 [&](auto first, auto count, void* out) {
                   HWY_DYNAMIC_DISPATCH(DecodeRange)(args, first, count, out);
                 });
}

}  // namespace tensoryard::cpu
#endif
