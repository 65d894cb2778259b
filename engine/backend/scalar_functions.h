#pragma once

// Makes a struct of each line of scalar_functions.inc, whose Apply computes one element.

#include <cstddef>

#include "engine/backend/scalar_math.h"
#include "engine/backend/scalar_rules.h"

namespace tensoryard::scalar {

template <ScalarFunction kFunction>
struct FunctionWithId;

// NOLINTBEGIN(bugprone-macro-parentheses)
#define TY_FUNCTION(Name, name, arity, traits, summary, expression)                                \
  struct Name {                                                                                    \
    static constexpr ScalarFunction kId = ScalarFunction::k##Name;                                 \
    static constexpr unsigned kTraits = traits;                                                    \
    static constexpr ScalarInfo kInfo = {name, arity, kTraits, summary};                           \
    template <typename T>                                                                          \
    TY_HOST_DEVICE static auto Apply(T a, [[maybe_unused]] T b, [[maybe_unused]] T c) {            \
      using Same = std::conditional_t<(kTraits & kGivesReal) != 0, RealOf<T>, T>;                  \
      return static_cast<std::conditional_t<(kTraits & kGivesBool) != 0, bool, Same>>(expression); \
    }                                                                                              \
  };                                                                                               \
  template <>                                                                                      \
  struct FunctionWithId<Name::kId> : Name {};

#define TY_LIBRARY_FUNCTION(Name, name, summary) \
  template <typename T>                          \
  TY_HOST_DEVICE T Name##Of(T a) {               \
    if constexpr (kIsComplex<T>) {               \
      return complex::Name(a);                   \
    } else {                                     \
      return real::name(a);                      \
    }                                            \
  }                                              \
  TY_FUNCTION(Name, #name, 1, kFloats | kCostly, summary, Name##Of(a))
// NOLINTEND(bugprone-macro-parentheses)

inline constexpr unsigned kFloats = kTakesReals | kTakesComplex;
inline constexpr unsigned kOrdered = kTakesIntegers | kTakesReals;
inline constexpr unsigned kNumbers = kTakesIntegers | kFloats;
inline constexpr unsigned kBits = kTakesBools | kTakesIntegers;
inline constexpr unsigned kComparison = kTakesBools | kOrdered | kGivesBool;
inline constexpr unsigned kLogic = kTakesBools | kTakesTruths | kGivesBool;

#include "engine/backend/scalar_functions.inc"

template <typename... Functions>
struct FunctionList {
  static constexpr bool Has(ScalarFunction function) {
    return ((function == Functions::kId) || ...);
  }

  // Calls `visit(F{})` for the listed function F that has this id, if there is one.
  TY_EITHER_SIDE
  template <typename Visitor>
  TY_HOST_DEVICE static void Visit(ScalarFunction function, Visitor&& visit) {
    ((function == Functions::kId ? visit(Functions{}) : void()), ...);
  }
};

// This drops its first argument, so that a list can begin with a comma.
template <typename Ignored, typename... Functions>
using ListOfTheRest = FunctionList<Functions...>;

#define TY_FUNCTION(Name, ...) , Name
#define TY_LIBRARY_FUNCTION(Name, ...) , Name
using AllFunctions = ListOfTheRest<void
#include "engine/backend/scalar_functions.inc"  // NOLINT(readability-duplicate-include)
                                   >;

// Whether F is ever computed in T. Bools are computed as uint8.
template <typename F, typename T>
inline constexpr bool kComputesIn =
    kIsComplex<T>                 ? (F::kTraits & kTakesComplex) != 0
    : std::is_floating_point_v<T> ? (F::kTraits & kTakesReals) != 0
    : std::is_integral_v<T>
        ? (F::kTraits & (kTakesIntegers | kKeepsIntegers)) == kTakesIntegers ||
              (std::is_same_v<T, std::uint8_t> && (F::kTraits & kTakesBools) != 0)
        : false;

}  // namespace tensoryard::scalar
