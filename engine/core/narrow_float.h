#pragma once

#include <cstdint>
#include <cstring>

#include "engine/core/portability.h"

namespace tensoryard {

template <typename To, typename From>
TY_HOST_DEVICE To BitsAs(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(to));
  return to;
}

// A float of 8 or 16 bits. Conversions are branch-free so that loops over them vectorize.
template <typename Storage, int kMantissaBits, bool kHasInfinity>
struct NarrowFloat {
  Storage bits;

  static constexpr int kWidth = 8 * sizeof(Storage);
  static constexpr std::uint32_t kBias = (1U << (kWidth - kMantissaBits - 2)) - 1;
  static constexpr std::uint32_t kNan = (1U << (kWidth - 1)) - 1;
  // The code after the largest finite number: infinity, or NaN in a format that has no infinity.
  static constexpr std::uint32_t kOverflow =
      kHasInfinity ? kNan >> kMantissaBits << kMantissaBits : kNan;
  static constexpr int kDroppedBits = 23 - kMantissaBits;
  static constexpr std::uint32_t kRebias = (127 - kBias) << 23;
  // Adding this power of two leaves a subnormal's code, rounded, in the sum's lowest bits.
  static constexpr std::uint32_t kSubnormalAnchor = kRebias + ((kDroppedBits + 1U) << 23);

  // Rounds to nearest even. `saturate` clamps what would overflow, infinities included.
  TY_HOST_DEVICE static NarrowFloat FromFloat(float value, bool saturate) {
    const auto all = BitsAs<std::uint32_t>(value);
    const auto magnitude = static_cast<std::int32_t>(all & 0x7fffffffU);
    const std::uint32_t rebased = magnitude - kRebias;
    std::uint32_t code =
        (rebased + (1U << (kDroppedBits - 1)) - 1 + ((rebased >> kDroppedBits) & 1)) >>
        kDroppedBits;
    if constexpr (kRebias != 0) {
      const float anchored = BitsAs<float>(magnitude) + BitsAs<float>(kSubnormalAnchor);
      const bool is_subnormal = magnitude < static_cast<std::int32_t>(kRebias + (1U << 23));
      code = is_subnormal ? BitsAs<std::uint32_t>(anchored) - kSubnormalAnchor : code;
    }
#ifdef __CUDA_ARCH__
    if constexpr (kMantissaBits == 10) {
      std::uint16_t half;
      asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(BitsAs<float>(magnitude)));
      code = half;
    }
#endif
    const std::uint32_t ceiling = kOverflow - static_cast<std::uint32_t>(saturate);
    code = code < ceiling ? code : ceiling;
    code = magnitude > 0x7f800000 ? kNan : code;
    return {static_cast<Storage>(code | (all >> 31 << (kWidth - 1)))};
  }

  // The conversion is exact.
  TY_HOST_DEVICE float ToFloat() const {
    const std::uint32_t all = bits;
    if constexpr (kRebias == 0) {
      return BitsAs<float>(all << kDroppedBits);
    } else {
      const std::uint32_t code = all & kNan;
      const float subnormal =
          BitsAs<float>(kSubnormalAnchor + code) - BitsAs<float>(kSubnormalAnchor);
      std::uint32_t wide = (code << kDroppedBits) + kRebias;
      wide = code < (1U << kMantissaBits) ? BitsAs<std::uint32_t>(subnormal) : wide;
#ifdef __CUDA_ARCH__
      if constexpr (kMantissaBits == 10) {
        float exact;
        asm("cvt.f32.f16 %0, %1;" : "=f"(exact) : "h"(static_cast<std::uint16_t>(code)));
        // The instruction would not keep the bits of a NaN.
        wide = code >= kOverflow ? code << kDroppedBits : BitsAs<std::uint32_t>(exact);
      }
#endif
      wide = code >= kOverflow ? wide | 0x7f800000U : wide;
      return BitsAs<float>(wide | (all >> (kWidth - 1) << 31));
    }
  }
};

using Float16 = NarrowFloat<std::uint16_t, 10, true>;
using BFloat16 = NarrowFloat<std::uint16_t, 7, true>;
using Float8E4M3 = NarrowFloat<std::uint8_t, 3, false>;
using Float8E5M2 = NarrowFloat<std::uint8_t, 2, true>;

template <typename T>
inline constexpr bool kIsNarrowFloat = false;
template <typename Storage, int kMantissaBits, bool kHasInfinity>
inline constexpr bool kIsNarrowFloat<NarrowFloat<Storage, kMantissaBits, kHasInfinity>> = true;

}  // namespace tensoryard
