#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "engine/core/portability.h"

namespace tensoryard {

// The numbers are those of the wire protocol and of compressed tensors: never change them.
enum class DType : std::uint8_t {
  kBool = 1,
  kInt8 = 2,
  kInt16 = 3,
  kInt32 = 4,
  kInt64 = 5,
  kUint8 = 6,
  kUint16 = 7,
  kUint32 = 8,
  kUint64 = 9,
  kFloat8E4M3 = 10,
  kFloat8E5M2 = 11,
  kFloat16 = 12,
  kBFloat16 = 13,
  kFloat32 = 14,
  kFloat64 = 15,
  kComplex64 = 16,
  kComplex128 = 17,
};

inline constexpr std::array kAllDTypes = {
    DType::kBool,       DType::kInt8,       DType::kInt16,    DType::kInt32,   DType::kInt64,
    DType::kUint8,      DType::kUint16,     DType::kUint32,   DType::kUint64,  DType::kFloat8E4M3,
    DType::kFloat8E5M2, DType::kFloat16,    DType::kBFloat16, DType::kFloat32, DType::kFloat64,
    DType::kComplex64,  DType::kComplex128,
};

constexpr bool IsSignedInteger(DType t) { return t >= DType::kInt8 && t <= DType::kInt64; }
constexpr bool IsUnsignedInteger(DType t) { return t >= DType::kUint8 && t <= DType::kUint64; }
constexpr bool IsIntegerOrBool(DType t) { return t <= DType::kUint64; }
// The floats of 16 bits or fewer, which compute in float32.
constexpr bool IsNarrowFloat(DType t) { return t >= DType::kFloat8E4M3 && t <= DType::kBFloat16; }
constexpr bool IsRealFloat(DType t) { return t >= DType::kFloat8E4M3 && t <= DType::kFloat64; }
constexpr bool IsComplex(DType t) { return t >= DType::kComplex64; }

constexpr std::int64_t ItemSize(DType dtype) {
  constexpr std::array<std::int8_t, 17> kSizes = {1, 1, 2, 4, 8, 1, 2, 4, 8,
                                                  1, 1, 2, 2, 4, 8, 8, 16};
  return kSizes[static_cast<int>(dtype) - 1];
}

// The dtype of a complex number's parts; any other dtype is its own.
constexpr DType ComponentType(DType dtype) {
  if (dtype == DType::kComplex64) return DType::kFloat32;
  return dtype == DType::kComplex128 ? DType::kFloat64 : dtype;
}

constexpr std::int64_t ComponentCount(DType dtype) { return IsComplex(dtype) ? 2 : 1; }

constexpr std::optional<DType> DTypeFromNumber(int number) {
  if (number < 1 || number > static_cast<int>(kAllDTypes.size())) return std::nullopt;
  return static_cast<DType>(number);
}

// NumPy's and ml_dtypes' names: "float32", "float8_e4m3fn".
std::string_view Name(DType dtype);
std::optional<DType> DTypeFromName(std::string_view name);

// The dtype in which an op on both computes: the Array API's rule, and NumPy's where it is silent.
DType Promote(DType a, DType b);

template <typename Sink>
void AbslStringify(Sink& sink, DType dtype) {
  sink.Append(Name(dtype));
}

}  // namespace tensoryard
