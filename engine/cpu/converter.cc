#include "engine/cpu/converter.h"

#include <algorithm>
#include <cstddef>
#include <type_traits>

#include "engine/core/element_cast.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/converter.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// After those two.
#include "engine/cpu/narrow_floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Loop = Converter::Loop;

#if HWY_TARGET != HWY_EMU128
using Words = hn::ScalableTag<std::int32_t>;
constexpr std::int64_t kWordLanes = hn::MaxLanes(Words());

// What To::FromFloat gives, less the sign, in half the instructions. Adding a power of two that is
// kDroppedBits above the value rounds it, and leaves its mantissa in the sum's lowest bits.
template <typename To, bool kSaturate>
HWY_INLINE hn::Vec<Words> Float8Codes(hn::Vec<Words> bits) {
  const Words d;
  const hn::RebindToFloat<Words> df;
  constexpr std::int32_t kSmallestNormal = To::kRebias + (1 << 23);
  constexpr std::int32_t kCeiling = ((To::kOverflow - kSaturate) << To::kDroppedBits) + To::kRebias;
  const auto magnitude = hn::And(bits, hn::Set(d, 0x7fffffff));
  const auto clamped = hn::Min(magnitude, hn::Set(d, kCeiling));
  const auto binade =
      hn::Max(hn::And(clamped, hn::Set(d, 0x7f800000)), hn::Set(d, kSmallestNormal));
  const auto anchor = hn::Add(binade, hn::Set(d, To::kDroppedBits << 23));
  const auto sum = hn::BitCast(d, hn::Add(hn::BitCast(df, clamped), hn::BitCast(df, anchor)));
  const auto code =
      hn::Add(hn::Sub(sum, anchor),
              hn::ShiftRight<To::kDroppedBits>(hn::Sub(binade, hn::Set(d, kSmallestNormal))));
  if constexpr (To::kOverflow - kSaturate == To::kNan) return code;
  return hn::IfThenElse(hn::Gt(magnitude, hn::Set(d, 0x7f800000)), hn::Set(d, To::kNan), code);
}

// Returns how many it converted.
template <typename To, bool kSaturate>
std::int64_t NarrowToFloat8(To* out, const float* in, std::int64_t count) {
  const hn::ScalableTag<std::int16_t> d16;
  const hn::ScalableTag<std::int8_t> d8;
  // Narrowing saturates, which keeps both small codes and signs.
  const auto narrow = [&](const hn::Vec<Words>* four) HWY_ATTR {
    return hn::OrderedDemote2To(d8, hn::OrderedDemote2To(d16, four[0], four[1]),
                                hn::OrderedDemote2To(d16, four[2], four[3]));
  };
  std::int64_t i = 0;
  for (; i + (4 * kWordLanes) <= count; i += 4 * kWordLanes) {
    hn::Vec<Words> bits[4];
    hn::Vec<Words> codes[4];
    for (int k = 0; k < 4; ++k) {
      bits[k] =
          hn::BitCast(Words(), hn::LoadU(hn::ScalableTag<float>(), in + i + (k * kWordLanes)));
      PrefetchAhead(in + i + (k * kWordLanes), kWordLanes);
      codes[k] = Float8Codes<To, kSaturate>(bits[k]);
    }
    hn::StoreU(hn::OrAnd(narrow(codes), narrow(bits), hn::SignBit(d8)), d8,
               reinterpret_cast<std::int8_t*>(out + i));
  }
  return i;
}
#endif

// The compiler vectorizes these loops for each target.

template <typename To, typename From, bool kSaturate>
void CastLoop(void* HWY_RESTRICT to, const void* HWY_RESTRICT from, std::int64_t count) {
  auto* out = static_cast<To*>(to);
  const auto* in = static_cast<const From*>(from);
  std::int64_t i = 0;
#if HWY_TARGET != HWY_EMU128
  // It does not find the float16 instructions by itself. A last vector may overlap the others.
  constexpr std::int64_t kHalvesInLine = kCacheLineBytes / 2;
  if constexpr (std::is_same_v<From, Float16>) {
    const auto widen = [&](std::int64_t at)
                           HWY_ATTR { hn::StoreU(LoadWidened(in + at), Floats(), out + at); };
    for (; i + kHalvesInLine <= count; i += kHalvesInLine) {
      // A chain often widens two arrays side by side.
      PrefetchAhead<2>(in + i, kHalvesInLine);
      for (std::int64_t k = 0; k < kHalvesInLine; k += kFloatLanes) widen(i + k);
    }
    for (; i < count && count >= kFloatLanes; i += kFloatLanes)
      widen(std::min(i, count - kFloatLanes));
  } else if constexpr (std::is_same_v<To, Float16> && !kSaturate) {
    for (; i < count && count >= kFloatLanes; i += kFloatLanes) {
      const std::int64_t at = std::min(i, count - kFloatLanes);
      PrefetchAhead(in + at, kFloatLanes);
      StoreNarrowed(hn::LoadU(Floats(), in + at), out + at);
    }
  } else if constexpr (std::is_same_v<To, BFloat16> && !kSaturate) {
    for (; i < count && count >= 2 * kFloatLanes; i += 2 * kFloatLanes) {
      const std::int64_t at = std::min(i, count - (2 * kFloatLanes));
      PrefetchAhead(in + at, 2 * kFloatLanes);
      StoreNarrowed(hn::LoadU(Floats(), in + at), hn::LoadU(Floats(), in + at + kFloatLanes),
                    out + at);
    }
  } else if constexpr (kIsNarrowFloat<To> && sizeof(To) == 1) {
    i = NarrowToFloat8<To, kSaturate>(out, in, count);
  }
#endif
  constexpr std::int64_t kStep = 128;
  while (i < count) {
    PrefetchAhead(in + i, kStep);
    for (const std::int64_t end = std::min(count, i + kStep); i < end; ++i) {
      if constexpr (kIsNarrowFloat<To>) {
        out[i].bits = Cast<To>(in[i], kSaturate).bits;
      } else if constexpr (kIsNarrowFloat<From>) {
        out[i] = From{in[i].bits}.ToFloat();
      } else if constexpr (std::is_same_v<From, BoolByte> && std::is_floating_point_v<To>) {
        // This gives 1 for any byte but 0. A comparison would keep GCC from vectorizing the loop.
        out[i] = static_cast<To>((static_cast<std::int32_t>(in[i]) + 255) >> 8);
      } else {
        out[i] = Cast<To>(in[i], kSaturate);
      }
    }
  }
}

template <typename From>
void RoundToOddLoop(void* HWY_RESTRICT to, const void* HWY_RESTRICT from, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) {
    static_cast<float*>(to)[i] = RoundToOdd(static_cast<const From*>(from)[i]);
  }
}

template <typename To, typename From>
Loop SelectCast(bool saturate) {
  constexpr bool kAlwaysClamps = std::is_same_v<To, BoolByte> || std::is_same_v<From, BoolByte> ||
                                 (std::is_integral_v<To> != std::is_integral_v<From>);
  if constexpr (!kAlwaysClamps) {
    if (saturate) return &CastLoop<To, From, true>;
  }
  return &CastLoop<To, From, false>;
}

// The one loop from `From` to `To`, or null where the pair goes by way of another dtype.
template <typename To, typename From>
Loop SelectLoop(bool saturate) {
  constexpr bool kWidens = kIsNarrowFloat<From> && std::is_same_v<To, float>;
  constexpr bool kNarrows = kIsNarrowFloat<To> && std::is_same_v<From, float>;
  if constexpr (kWidens || std::is_same_v<To, Complex<From>> ||
                (kIsComplex<From> && std::is_same_v<To, BoolByte>)) {
    return &CastLoop<To, From, false>;
  } else if constexpr (kNarrows || (std::is_scalar_v<To> && std::is_scalar_v<From>) ||
                       (kIsComplex<To> && kIsComplex<From>)) {
    return SelectCast<To, From>(saturate);
  } else {
    return nullptr;
  }
}

Loop DirectLoop(DType to, DType from, bool saturate) {
  return VisitDType(to, [&]<typename To>(To) {
    return VisitDType(from, [&]<typename From>(From) { return SelectLoop<To, From>(saturate); });
  });
}

// To a float32 that can be rounded again.
Loop OddFloatLoop(DType from) {
  return VisitDType(from, [&]<typename From>(From) -> Loop {
    if constexpr (std::is_arithmetic_v<From> && sizeof(From) > 2 && !std::is_same_v<From, float>) {
      return &RoundToOddLoop<From>;
    } else {
      return DirectLoop(DType::kFloat32, from, false);
    }
  });
}

void PlanStages(DType to, DType from, bool saturate, Converter::Stages& stages) {
  Loop* next = stages.data();
  const DType real_to = IsComplex(from) ? to : ComponentType(to);
  const bool needs_rounding_stage = IsNarrowFloat(to) && from != DType::kFloat32;
  if (IsNarrowFloat(from) || needs_rounding_stage) {
    *next++ = OddFloatLoop(from);
    from = DType::kFloat32;
  }
  if (from != real_to || saturate || (next == stages.data() && to == real_to)) {
    *next++ = DirectLoop(real_to, from, saturate);
  }
  if (to != real_to) *next = DirectLoop(to, real_to, false);
}

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {

HWY_EXPORT(PlanStages);

Converter::Converter(DType to, DType from, bool saturate)
    : to_width_(ItemSize(to)), from_width_(ItemSize(from)), stages_{} {
  HWY_DYNAMIC_DISPATCH(PlanStages)(to, from, saturate, stages_);
}

void Converter::operator()(void* to, const void* from, std::int64_t count) const {
  if (stages_[1] == nullptr) return stages_[0](to, from, count);
  CpuStream::Scratch between[2];
  for (std::int64_t first = 0; first < count; first += CpuStream::kBlock) {
    const void* in = static_cast<const std::byte*>(from) + (first * from_width_);
    for (std::size_t i = 0; i < stages_.size() && stages_[i] != nullptr; ++i) {
      const bool is_last = i + 1 == stages_.size() || stages_[i + 1] == nullptr;
      void* out = is_last ? static_cast<std::byte*>(to) + (first * to_width_) : between[i].bytes;
      stages_[i](out, in, std::min(CpuStream::kBlock, count - first));
      in = out;
    }
  }
}

absl::Status CpuStream::Convert(const ConvertArgs& args) {
  const Converter convert(args.to_dtype, args.from_dtype, args.saturate);
  const auto* from = static_cast<const std::byte*>(args.from);
  const std::int64_t from_width = ItemSize(args.from_dtype);
  return Produce(args.to, args.count, ItemSize(args.to_dtype),
                 [&](std::int64_t first, std::int64_t length, void* to) {
                   convert(to, from + (first * from_width), length);
                 });
}

}  // namespace tensoryard::cpu
#endif
