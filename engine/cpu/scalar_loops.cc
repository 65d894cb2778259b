#include "engine/cpu/scalar_loops.h"
#include "engine/cpu/prefetch.h"

#include <bit>

#include "engine/backend/scalar_functions.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/scalar_loops.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

template <typename F, typename T>
using GivenBy = decltype(F::Apply(T{}, T{}, T{}));

// A result that is true or false is stored as kTrue or as zero.
template <typename F, typename T, bool kHasOneB = false, auto kTrue = std::uint8_t{1}>
void VectorLoop(void* out, const void* a, const void* b, const void* c, std::int64_t count) {
  using Flag = decltype(kTrue);
  const T one_b = kHasOneB ? *static_cast<const T*>(b) : T{};
  const auto apply = [&](std::int64_t first, std::int64_t end) HWY_ATTR {
#if HWY_COMPILER_GCC_ACTUAL
#pragma GCC ivdep
#endif
    for (std::int64_t i = first; i < end; ++i) {
      const auto result =
          F::Apply(static_cast<const T*>(a)[i], kHasOneB ? one_b : static_cast<const T*>(b)[i],
                   static_cast<const T*>(c)[i]);
      if constexpr (std::is_same_v<GivenBy<F, T>, bool>) {
        static_cast<Flag*>(out)[i] = kTrue * static_cast<Flag>(result);
      } else {
        static_cast<GivenBy<F, T>*>(out)[i] = result;
      }
    }
  };
  constexpr std::int64_t kStep = std::max<std::int64_t>(256 / sizeof(T), 64);
  for (std::int64_t first = 0; first < count; first += kStep) {
    PrefetchAhead<2>(static_cast<const T*>(a) + first, kStep);
    if (F::kInfo.arity > 1 && !kHasOneB) PrefetchAhead<2>(static_cast<const T*>(b) + first, kStep);
    if (F::kInfo.arity > 2) PrefetchAhead<2>(static_cast<const T*>(c) + first, kStep);
    apply(first, std::min(count, first + kStep));
  }
}

// These have a branch for complex numbers, so complex_loops.cc has their vector loops.
template <typename F>
constexpr bool kBranchesOnComplex =
    hwy::IsSameEither<F, scalar::Multiply, scalar::Square>() ||
    hwy::IsSameEither<F, scalar::Divide, scalar::Reciprocal>() ||
    hwy::IsSameEither<F, scalar::Abs, scalar::Signum>() || std::is_same_v<F, scalar::Where>;

ScalarLoop VectorLoopFor([[maybe_unused]] ScalarFunction function, [[maybe_unused]] DType dtype) {
  ScalarLoop loop = nullptr;
#if HWY_TARGET != HWY_EMU128
  scalar::AllFunctions::Visit(function, [&]<typename F>(F) HWY_ATTR {
    VisitDType(dtype, [&]<typename T>(T) HWY_ATTR {
      if constexpr (scalar::kComputesIn<F, T> && (F::kTraits & kCostly) == 0 &&
                    !(kIsComplex<T> && kBranchesOnComplex<F>)) {
        loop = VectorLoop<F, T>;
      }
    });
  });
#endif
  return loop;
}

ScalarLoop VectorWideFlagLoopFor([[maybe_unused]] ScalarFunction function,
                                 [[maybe_unused]] DType dtype) {
  ScalarLoop loop = nullptr;
#if HWY_TARGET != HWY_EMU128
  scalar::AllFunctions::Visit(function, [&]<typename F>(F) HWY_ATTR {
    VisitDType(dtype, [&]<typename T>(T) HWY_ATTR {
      if constexpr (std::is_signed_v<T> && sizeof(T) >= 4 && scalar::kComputesIn<F, T>) {
        // The compiler vectorizes a choice of bits, but not a conversion from bool to float.
        constexpr auto kOne = std::bit_cast<hwy::MakeUnsigned<T>>(T{1});
        if constexpr (std::is_same_v<GivenBy<F, T>, bool>) loop = VectorLoop<F, T, false, kOne>;
      }
    });
  });
#endif
  return loop;
}

template <typename F, typename T>
void MultipleLoop(void* out, const void* a, const void* b, const void* c, std::int64_t count) {
  const T factor = *static_cast<const T*>(b);
  constexpr std::int64_t kStep = 64;
  for (std::int64_t first = 0; first < count; first += kStep) {
    PrefetchAhead<2>(static_cast<const T*>(a) + first, kStep);
    PrefetchAhead<2>(static_cast<const T*>(c) + first, kStep);
    const std::int64_t end = std::min(count, first + kStep);
#if HWY_COMPILER_GCC_ACTUAL
#pragma GCC ivdep
#endif
    for (std::int64_t i = first; i < end; ++i) {
      static_cast<T*>(out)[i] =
          F::Apply(static_cast<const T*>(a)[i], factor * static_cast<const T*>(c)[i], T{});
    }
  }
}

ScalarLoop VectorLoopWithMultipleFor(ScalarFunction function, DType dtype) {
  ScalarLoop loop = nullptr;
  const auto offer = [&]<typename F>(F) HWY_ATTR {
    if (function != F::kId) return;
    if (dtype == DType::kFloat32) loop = MultipleLoop<F, float>;
    if (dtype == DType::kFloat64) loop = MultipleLoop<F, double>;
  };
  offer(scalar::Add());
  offer(scalar::Subtract());
  return loop;
}

// The compiler would first widen these narrow integers to 32 bits.
template <typename F, typename T>
void NarrowShiftLoop(void* out, const void* a, const void* b, const void* /*c*/,
                     std::int64_t count) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::ScalableTag<T> d;
  constexpr std::int64_t kLanes = hn::MaxLanes(d);
  const T* from = static_cast<const T*>(a);
  T* to = static_cast<T*>(out);
  const T by = *static_cast<const T*>(b);
  std::int64_t i = 0;
  for (; !scalar::ShiftsAllOut(by) && i + kLanes <= count; i += kLanes) {
    PrefetchAhead<2>(from + i, kLanes);
    const auto values = hn::LoadU(d, from + i);
    hn::StoreU(std::is_same_v<F, scalar::LeftShift> ? hn::ShiftLeftSame(values, by)
                                                    : hn::ShiftRightSame(values, by),
               d, to + i);
  }
  for (; i < count; ++i) to[i] = F::Apply(from[i], by, T{});
}

ScalarLoop VectorLoopWithOneFor(ScalarFunction function, DType dtype) {
  ScalarLoop loop = nullptr;
  const auto offer = [&]<typename F>(F) HWY_ATTR {
    if (function != F::kId) return;
    if (dtype == DType::kFloat32) loop = VectorLoop<F, float, true>;
    if (dtype == DType::kFloat64) loop = VectorLoop<F, double, true>;
  };
  offer(scalar::Add());
  offer(scalar::Subtract());
  offer(scalar::Multiply());
  offer(scalar::Divide());
  offer(scalar::Maximum());
  offer(scalar::Minimum());
  offer(scalar::LargerNumber());
  offer(scalar::SmallerNumber());
  VisitDType(dtype, [&]<typename T>(T) HWY_ATTR {
    if constexpr (std::is_integral_v<T> && sizeof(T) <= 2) {
      if (function == scalar::LeftShift::kId) loop = NarrowShiftLoop<scalar::LeftShift, T>;
      if (function == scalar::RightShift::kId) loop = NarrowShiftLoop<scalar::RightShift, T>;
    }
  });
  return loop;
}

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {
namespace {
HWY_EXPORT(VectorLoopFor);
HWY_EXPORT(VectorLoopWithMultipleFor);
HWY_EXPORT(VectorLoopWithOneFor);
HWY_EXPORT(VectorWideFlagLoopFor);
}  // namespace

ScalarLoop LoopFor(ScalarFunction function, DType dtype) {
  ScalarLoop loop = HWY_DYNAMIC_DISPATCH(VectorLoopFor)(function, dtype);
  if (loop == nullptr) loop = (IsComplex(dtype) ? ComplexLoopFor : RealLoopFor)(function, dtype);
  return loop != nullptr ? loop : PlainLoopFor(function, dtype);
}

ScalarLoop LoopWithMultipleFor(ScalarFunction function, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(VectorLoopWithMultipleFor)(function, dtype);
}

ScalarLoop WideFlagLoopFor(ScalarFunction function, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(VectorWideFlagLoopFor)(function, dtype);
}

ScalarLoop LoopWithOneFor(ScalarFunction function, DType dtype) {
  if (function == ScalarFunction::kFloorDivide || function == ScalarFunction::kModulo)
    return LoopWithOneDivisorFor(function, dtype);
  return HWY_DYNAMIC_DISPATCH(VectorLoopWithOneFor)(function, dtype);
}

}  // namespace tensoryard::cpu
#endif
