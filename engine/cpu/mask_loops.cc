#include "engine/cpu/mask_loops.h"

#include <algorithm>
#include <bit>

#include "engine/core/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/mask_loops.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr std::int64_t kFlagsInWord = 64;
constexpr std::uint64_t kAllTrue = ~std::uint64_t{0};

// Packs the next 64 flags into a word, with the first in its lowest bit. `left` flags remain.
HWY_INLINE std::uint64_t BitsOfFlags(const std::uint8_t* flags, std::int64_t left) {
  const hn::CappedTag<std::uint8_t, kFlagsInWord> d;
  std::uint64_t bits = 0;
  if (left < kFlagsInWord) [[unlikely]] {
    for (std::int64_t i = 0; i < left; ++i) bits |= (flags[i] != 0 ? std::uint64_t{1} : 0) << i;
    return bits;
  }
  for (std::size_t i = 0; i < kFlagsInWord; i += hn::MaxLanes(d))
    bits |= hn::BitsFromMask(d, hn::Ne(hn::LoadU(d, flags + i), hn::Zero(d))) << i;
  return bits;
}

std::int64_t CountTrue(const std::uint8_t* flags, std::int64_t count) {
  std::int64_t total = 0;
  for (std::int64_t at = 0; at < count; at += kFlagsInWord)
    total += std::popcount(BitsOfFlags(flags + at, count - at));
  return total;
}

// Of the next 64 elements, keeps those whose bits are set. Returns the end of what it kept.
template <typename T>
HWY_INLINE T* KeepByVectors(std::uint64_t bits, const T* whole, T* kept) {
  const hn::CappedTag<T, kKeepingSlackBytes / sizeof(T)> d;
  for (std::size_t i = 0; i < kFlagsInWord; i += hn::MaxLanes(d)) {
    const std::uint64_t rest = bits >> i;
    const auto mask = hn::LoadMaskBits(d, reinterpret_cast<const std::uint8_t*>(&rest));
    // Zen 4 is many times slower at compressing straight into memory.
    hn::StoreU(hn::Compress(hn::LoadU(d, whole + i), mask), d, kept);
    kept += hn::CountTrue(d, mask);
  }
  return kept;
}

template <typename T>
std::int64_t KeepAs(const std::uint8_t* flags, std::int64_t count, const T* whole, T* kept) {
  T* const start = kept;
  for (; count > 0; count -= kFlagsInWord, flags += kFlagsInWord, whole += kFlagsInWord) {
    std::uint64_t bits = BitsOfFlags(flags, count);
    if (bits == kAllTrue) {
      kept = std::copy_n(whole, kFlagsInWord, kept);
      continue;
    }
    if constexpr (sizeof(T) >= 2 && sizeof(T) <= 8) {
      // A few wide elements are best taken one by one, which leaves the other cache lines unread.
      constexpr std::int64_t kFew = sizeof(T) / 4;
      if (count >= kFlagsInWord && std::popcount(bits) > kFew) {
        kept = KeepByVectors(bits, whole, kept);
        continue;
      }
    }
    for (; bits != 0; bits &= bits - 1) *kept++ = whole[std::countr_zero(bits)];
  }
  return kept - start;
}

template <typename T>
void PutAs(const std::uint8_t* flags, std::int64_t count, T* HWY_RESTRICT whole,
           const T* HWY_RESTRICT values) {
  for (; count > 0; count -= kFlagsInWord, flags += kFlagsInWord, whole += kFlagsInWord) {
    std::uint64_t bits = BitsOfFlags(flags, count);
    if (bits == kAllTrue) {
      std::copy_n(values, kFlagsInWord, whole);
      values += kFlagsInWord;
      continue;
    }
    for (; bits != 0; bits &= bits - 1) whole[std::countr_zero(bits)] = *values++;
  }
}

std::int64_t KeepWhereTrue(std::int64_t width, const std::uint8_t* flags, std::int64_t count,
                           const void* whole, void* kept) {
  return VisitWidth(width, [&]<typename T>(T) {
    return KeepAs(flags, count, static_cast<const T*>(whole), static_cast<T*>(kept));
  });
}

void PutWhereTrue(std::int64_t width, const std::uint8_t* flags, std::int64_t count, void* whole,
                  const void* values) {
  VisitWidth(width, [&]<typename T>(T) {
    PutAs(flags, count, static_cast<T*>(whole), static_cast<const T*>(values));
  });
}

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {

HWY_EXPORT(CountTrue);
HWY_EXPORT(KeepWhereTrue);
HWY_EXPORT(PutWhereTrue);

std::int64_t CountTrue(const std::uint8_t* flags, std::int64_t count) {
  return HWY_DYNAMIC_DISPATCH(CountTrue)(flags, count);
}

std::int64_t KeepWhereTrue(std::int64_t width, const std::uint8_t* flags, std::int64_t count,
                           const void* whole, void* kept) {
  return HWY_DYNAMIC_DISPATCH(KeepWhereTrue)(width, flags, count, whole, kept);
}

void PutWhereTrue(std::int64_t width, const std::uint8_t* flags, std::int64_t count, void* whole,
                  const void* values) {
  HWY_DYNAMIC_DISPATCH(PutWhereTrue)(width, flags, count, whole, values);
}

}  // namespace tensoryard::cpu
#endif
