#include "tests/support/reference.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

namespace tensoryard::test {
namespace {

static_assert(std::numeric_limits<Real>::digits >= 64);
constexpr Real kInfinity = std::numeric_limits<Real>::infinity();
constexpr Real kNan = std::numeric_limits<Real>::quiet_NaN();

struct FloatFormat {
  int exponent_bits;
  int mantissa_bits;
  bool has_infinity = true;

  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  // The weight of the last bit of a value this large.
  int Quantum(Real magnitude) const {
    return std::max(magnitude == 0 ? -bias() : std::ilogb(magnitude), 1 - bias()) - mantissa_bits;
  }
  Real largest() const {
    return has_infinity ? std::ldexp(2 - std::ldexp(1.0L, -mantissa_bits), bias()) : 448;
  }
};

FloatFormat FormatOf(DType dtype) {
  switch (ComponentType(dtype)) {
    case DType::kFloat8E4M3: return {4, 3, false};
    case DType::kFloat8E5M2: return {5, 2};
    case DType::kFloat16: return {5, 10};
    case DType::kBFloat16: return {8, 7};
    case DType::kFloat32: return {8, 23};
    default: return {11, 52};
  }
}

Real IntegerSpan(DType dtype) { return std::ldexp(1.0L, static_cast<int>(8 * ItemSize(dtype))); }
Real LowestInteger(DType dtype) { return IsSignedInteger(dtype) ? -IntegerSpan(dtype) / 2 : 0; }

Real ReadReal(DType dtype, const std::byte* from) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, from, ItemSize(dtype));
  if (dtype == DType::kBool) return bits != 0 ? 1 : 0;
  if (IsIntegerOrBool(dtype)) return bits > Largest(dtype) ? bits - IntegerSpan(dtype) : bits;
  const FloatFormat format = FormatOf(dtype);
  const std::uint64_t one = std::uint64_t{1} << format.mantissa_bits;
  const std::uint64_t mantissa = bits % one;
  const int exponent = static_cast<int>(bits / one % (1U << format.exponent_bits));
  const Real sign = bits / one >> format.exponent_bits != 0 ? -1 : 1;
  const Real magnitude = std::ldexp(static_cast<Real>(exponent == 0 ? mantissa : one + mantissa),
                                    std::max(exponent, 1) - format.bias() - format.mantissa_bits);
  if (magnitude <= format.largest()) return sign * magnitude;
  return format.has_infinity && mantissa == 0 ? sign * kInfinity : kNan;
}

std::uint64_t FloatBits(const FloatFormat& format, Real value) {
  const std::uint64_t sign = std::uint64_t{1} << (format.exponent_bits + format.mantissa_bits);
  if (std::isnan(value)) return sign - 1;
  const Real magnitude = std::isinf(value) ? std::ldexp(1.0L, format.bias() + 1) : std::abs(value);
  const int quantum = format.Quantum(magnitude);
  const std::uint64_t binades = quantum - format.Quantum(0);
  return (std::signbit(value) ? sign : 0) + (binades << format.mantissa_bits) +
         static_cast<std::uint64_t>(std::ldexp(magnitude, -quantum));
}

void WriteReal(DType dtype, Real value, std::byte* to) {
  const std::uint64_t bits =
      IsIntegerOrBool(dtype)
          ? static_cast<std::uint64_t>(value < 0 ? value + IntegerSpan(dtype) : value)
          : FloatBits(FormatOf(dtype), value);
  std::memcpy(to, &bits, ItemSize(dtype));
}

Real RoundedToFloat(Real value, DType dtype, bool saturate) {
  const FloatFormat format = FormatOf(dtype);
  if (std::isnan(value)) return value;
  if (std::isfinite(value)) {
    const int quantum = format.Quantum(std::abs(value));
    value = std::ldexp(std::nearbyint(std::ldexp(value, -quantum)), quantum);
  }
  if (std::abs(value) <= format.largest()) return value;
  if (saturate) return std::copysign(format.largest(), value);
  return format.has_infinity ? std::copysign(kInfinity, value) : kNan;
}

Real RoundedToInteger(Real value, DType dtype, bool clamps) {
  if (std::isnan(value)) return 0;
  if (clamps) return std::clamp(std::trunc(value), LowestInteger(dtype), Largest(dtype)) + 0;
  const Real rest = std::fmod(value, IntegerSpan(dtype));
  if (rest < LowestInteger(dtype)) return rest + IntegerSpan(dtype);
  return rest > Largest(dtype) ? rest - IntegerSpan(dtype) : rest + 0;
}

}  // namespace

Number ReadElement(DType dtype, const std::byte* from) {
  const DType part = ComponentType(dtype);
  return {ReadReal(part, from), IsComplex(dtype) ? ReadReal(part, from + ItemSize(part)) : 0};
}

void WriteElement(DType dtype, Number value, std::byte* to) {
  const DType part = ComponentType(dtype);
  WriteReal(part, value.real(), to);
  if (IsComplex(dtype)) WriteReal(part, value.imag(), to + ItemSize(part));
}

Number Converted(Number value, DType from, DType to, bool saturate) {
  if (to == DType::kBool) return value == Number{} ? 0 : 1;
  if (IsIntegerOrBool(to))
    return RoundedToInteger(value.real(), to, saturate || !IsIntegerOrBool(from));
  return {RoundedToFloat(value.real(), to, saturate),
          IsComplex(to) ? RoundedToFloat(value.imag(), to, saturate) : 0};
}

Array Converted(Array array, DType to, bool saturate) {
  for (Number& value : array.values) value = Converted(value, array.type.dtype, to, saturate);
  array.type.dtype = to;
  return array;
}

Real Largest(DType dtype) {
  if (dtype == DType::kBool) return 1;
  return IsIntegerOrBool(dtype) ? IntegerSpan(dtype) - 1 + LowestInteger(dtype)
                                : FormatOf(dtype).largest();
}

Real Epsilon(DType dtype) {
  return IsIntegerOrBool(dtype) ? 0 : std::ldexp(1.0L, -FormatOf(dtype).mantissa_bits);
}

Array RandomArray(DType dtype, const Shape& shape, std::mt19937_64& random) {
  std::normal_distribution<double> normal(0,
                                          IsIntegerOrBool(dtype) && dtype != DType::kBool ? 20 : 1);
  Array array = {.type = {.dtype = dtype, .shape = shape},
                 .values = std::vector<Number>(ElementCount(shape))};
  for (Number& value : array.values) {
    const Real real = dtype == DType::kBool ? std::trunc(normal(random)) : normal(random);
    value = Converted({real, IsComplex(dtype) ? normal(random) : 0}, DType::kComplex128, dtype);
  }
  return array;
}

Number At(const Array& array, const Shape& index) {
  const Shape& shape = array.type.shape;
  std::int64_t flat = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    flat =
        (flat * shape[axis]) + (shape[axis] == 1 ? 0 : index[index.size() - shape.size() + axis]);
  }
  return array.values[flat];
}

Array Product(const Array& a, const Array& b) {
  const int rank = a.type.rank();
  const std::int64_t rows = a.type.shape[rank - 2];
  const std::int64_t depth = a.type.shape.back();
  const std::int64_t columns = b.type.shape.back();
  Array c = {.type = a.type};
  c.type.shape.back() = columns;
  c.values.resize(c.type.element_count());
  for (std::int64_t i = 0; i < std::ssize(c.values); ++i) {
    const Number* row = a.values.data() + (i / columns * depth);
    const Number* column = b.values.data() + (i / columns / rows * depth * columns) + (i % columns);
    for (std::int64_t k = 0; k < depth; ++k) c.values[i] += row[k] * column[k * columns];
  }
  return c;
}

Array Transposed(const Array& stack) {
  Array result = {.type = stack.type};
  std::swap(result.type.shape[stack.type.rank() - 2], result.type.shape.back());
  ForEachIndex(result.type.shape, [&](Shape index) {
    std::swap(index[index.size() - 2], index.back());
    result.values.push_back(At(stack, index));
  });
  return result;
}

Array Mapped(Array array, Number (*function)(Number)) {
  std::ranges::transform(array.values, array.values.begin(), function);
  return array;
}

}  // namespace tensoryard::test
