#pragma once

// The C++ type behind each dtype.

#include <cstdint>
#include <type_traits>

#include "engine/core/dtype.h"
#include "engine/core/narrow_float.h"

namespace tensoryard {

// Clients may send any byte as a bool, which C++'s bool cannot hold. All but zero are true.
enum class BoolByte : std::uint8_t {};

// A complex number that has the layout of std::complex and is usable in CUDA kernels.
template <typename T>
struct Complex {
  using Component = T;
  T real;
  T imag;

  TY_HOST_DEVICE friend Complex operator+(Complex a, Complex b) {
    return {a.real + b.real, a.imag + b.imag};
  }
  TY_HOST_DEVICE friend Complex operator-(Complex a, Complex b) {
    return {a.real - b.real, a.imag - b.imag};
  }
  TY_HOST_DEVICE friend Complex operator*(Complex a, Complex b) {
    return {(a.real * b.real) - (a.imag * b.imag), (a.real * b.imag) + (a.imag * b.real)};
  }
  TY_HOST_DEVICE friend bool operator==(Complex a, Complex b) {
    return a.real == b.real && a.imag == b.imag;
  }
};

template <typename T>
inline constexpr bool kIsComplex = false;
template <typename T>
inline constexpr bool kIsComplex<Complex<T>> = true;

template <typename T>
TY_HOST_DEVICE T Conjugate(T value) {
  if constexpr (kIsComplex<T>) value.imag = -value.imag;
  return value;
}

template <typename T>
using RealOf = typename std::conditional_t<kIsComplex<T>, T, Complex<T>>::Component;

// The unsigned integer as wide as a float or a double.
template <typename T>
using BitsOf = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

// Returns the value of the float32 or float64 that has these bits.
inline double RealFromBits(DType dtype, std::uint64_t bits) {
  return dtype == DType::kFloat32 ? BitsAs<float>(static_cast<std::uint32_t>(bits))
                                  : BitsAs<double>(bits);
}

// Calls `visit(T{})` with the element type of `dtype`.
TY_EITHER_SIDE
template <typename Visitor>
TY_HOST_DEVICE decltype(auto) VisitDType(DType dtype, Visitor&& visit) {
  switch (dtype) {
    case DType::kBool: return visit(BoolByte{});
    case DType::kInt8: return visit(std::int8_t{});
    case DType::kInt16: return visit(std::int16_t{});
    case DType::kInt32: return visit(std::int32_t{});
    case DType::kInt64: return visit(std::int64_t{});
    case DType::kUint8: return visit(std::uint8_t{});
    case DType::kUint16: return visit(std::uint16_t{});
    case DType::kUint32: return visit(std::uint32_t{});
    case DType::kUint64: return visit(std::uint64_t{});
    case DType::kFloat8E4M3: return visit(Float8E4M3{});
    case DType::kFloat8E5M2: return visit(Float8E5M2{});
    case DType::kFloat16: return visit(Float16{});
    case DType::kBFloat16: return visit(BFloat16{});
    case DType::kFloat32: return visit(float{});
    case DType::kFloat64: return visit(double{});
    case DType::kComplex64: return visit(Complex<float>{});
    case DType::kComplex128: break;
  }
  return visit(Complex<double>{});
}

// Like VisitDType, for a `dtype` known to be float32 or float64.
template <typename Visitor>
decltype(auto) VisitRealFloat(DType dtype, Visitor&& visit) {
  return dtype == DType::kFloat32 ? visit(float{}) : visit(double{});
}

// Like VisitDType, for a `dtype` known to be float32, float64 or complex.
template <typename Visitor>
decltype(auto) VisitBlasType(DType dtype, Visitor&& visit) {
  if (!IsComplex(dtype)) return VisitRealFloat(dtype, visit);
  return dtype == DType::kComplex64 ? visit(Complex<float>{}) : visit(Complex<double>{});
}

// Like VisitBlasType, but also takes int64, which is visited as unsigned so that sums wrap.
template <typename Visitor>
decltype(auto) VisitAccumulator(DType dtype, Visitor&& visit) {
  return dtype == DType::kInt64 ? visit(std::uint64_t{}) : VisitBlasType(dtype, visit);
}

// Calls `visit` with a plain type of `width` bytes, for kernels that only move elements.
template <typename Visitor>
decltype(auto) VisitWidth(std::int64_t width, Visitor&& visit) {
  switch (width) {
    case 1: return visit(std::uint8_t{});
    case 2: return visit(std::uint16_t{});
    case 4: return visit(std::uint32_t{});
    case 8: return visit(std::uint64_t{});
    default: return visit(Complex<std::uint64_t>{});
  }
}

}  // namespace tensoryard
