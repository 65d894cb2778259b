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

enum class NumberClass : std::uint8_t { kBool, kSigned, kUnsigned, kReal, kComplex };

struct DTypeFacts {
  NumberClass number_class;
  std::int64_t item_size;
  // As NumPy and ml_dtypes spell it.
  const char* name;
};

TY_HOST_DEVICE constexpr DTypeFacts FactsOf(DType dtype) {
  switch (dtype) {
    case DType::kBool: return {NumberClass::kBool, 1, "bool"};
    case DType::kInt8: return {NumberClass::kSigned, 1, "int8"};
    case DType::kInt16: return {NumberClass::kSigned, 2, "int16"};
    case DType::kInt32: return {NumberClass::kSigned, 4, "int32"};
    case DType::kInt64: return {NumberClass::kSigned, 8, "int64"};
    case DType::kUint8: return {NumberClass::kUnsigned, 1, "uint8"};
    case DType::kUint16: return {NumberClass::kUnsigned, 2, "uint16"};
    case DType::kUint32: return {NumberClass::kUnsigned, 4, "uint32"};
    case DType::kUint64: return {NumberClass::kUnsigned, 8, "uint64"};
    case DType::kFloat8E4M3: return {NumberClass::kReal, 1, "float8_e4m3fn"};
    case DType::kFloat8E5M2: return {NumberClass::kReal, 1, "float8_e5m2"};
    case DType::kFloat16: return {NumberClass::kReal, 2, "float16"};
    case DType::kBFloat16: return {NumberClass::kReal, 2, "bfloat16"};
    case DType::kFloat32: return {NumberClass::kReal, 4, "float32"};
    case DType::kFloat64: return {NumberClass::kReal, 8, "float64"};
    case DType::kComplex64: return {NumberClass::kComplex, 8, "complex64"};
    case DType::kComplex128: return {NumberClass::kComplex, 16, "complex128"};
  }
  return {NumberClass::kBool, 1, "an unknown dtype"};
}

TY_HOST_DEVICE constexpr bool HasClass(NumberClass wanted, DType t) {
  return FactsOf(t).number_class == wanted;
}
constexpr std::int64_t ItemSize(DType t) { return FactsOf(t).item_size; }
constexpr bool IsSignedInteger(DType t) { return HasClass(NumberClass::kSigned, t); }
constexpr bool IsUnsignedInteger(DType t) { return HasClass(NumberClass::kUnsigned, t); }
constexpr bool IsRealFloat(DType t) { return HasClass(NumberClass::kReal, t); }
constexpr bool IsComplex(DType t) { return HasClass(NumberClass::kComplex, t); }
TY_HOST_DEVICE constexpr bool IsIntegerOrBool(DType t) {
  return !HasClass(NumberClass::kReal, t) && !HasClass(NumberClass::kComplex, t);
}
// Whether it is a float of 16 bits or fewer. Those compute in float32.
constexpr bool IsNarrowFloat(DType t) { return IsRealFloat(t) && ItemSize(t) <= 2; }

// `bytes` is 1, 2, 4 or 8.
constexpr DType IntegerDType(bool is_signed, std::int64_t bytes) {
  if (bytes == 1) return is_signed ? DType::kInt8 : DType::kUint8;
  if (bytes == 2) return is_signed ? DType::kInt16 : DType::kUint16;
  if (bytes == 4) return is_signed ? DType::kInt32 : DType::kUint32;
  return is_signed ? DType::kInt64 : DType::kUint64;
}

// Returns the dtype of a complex number's two parts. Any other dtype is returned unchanged.
constexpr DType ComponentType(DType dtype) {
  if (dtype == DType::kComplex64) return DType::kFloat32;
  return dtype == DType::kComplex128 ? DType::kFloat64 : dtype;
}

constexpr std::int64_t ComponentCount(DType dtype) { return IsComplex(dtype) ? 2 : 1; }

constexpr std::optional<DType> DTypeFromNumber(int number) {
  if (number < 1 || number > static_cast<int>(kAllDTypes.size())) return std::nullopt;
  return static_cast<DType>(number);
}

std::string_view Name(DType dtype);
std::optional<DType> DTypeFromName(std::string_view name);

// Returns the dtype in which an op on both computes. It follows the Array API standard, and NumPy
// where the standard is silent.
DType Promote(DType a, DType b);

template <typename Sink>
void AbslStringify(Sink& sink, DType dtype) {
  sink.Append(Name(dtype));
}

}  // namespace tensoryard
