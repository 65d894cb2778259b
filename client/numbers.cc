#include "client/numbers.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <utility>

#include "engine/core/element_cast.h"

namespace tensoryard::client {
namespace {

bool IsAmong(std::string_view op, std::initializer_list<std::string_view> ops) {
  return std::ranges::count(ops, op) > 0;
}

// These compute on integers as floats, and so take an integer of any size.
bool TakesFloats(std::string_view op) {
  return IsAmong(op, {"atan2", "copysign", "divide", "hypot", "logaddexp", "nextafter"});
}

// The dtype that holds a number does not show in the results of these.
bool OnlyCompares(std::string_view op) {
  return IsAmong(op, {"equal", "greater", "greater_equal", "isin", "less", "less_equal",
                      "logical_and", "logical_or", "logical_xor", "not_equal", "searchsorted"});
}

template <typename T>
Scalar Encoded(DType dtype, T value, bool saturate = false) {
  Scalar scalar = {.type = {.dtype = dtype}};
  StoreAs(dtype, scalar.bytes.data(), 0, value, saturate);
  return scalar;
}

struct ScalarMaker {
  absl::StatusOr<Scalar> operator()(bool value) const {
    return Encoded(beside, static_cast<std::uint8_t>(value));
  }

  template <std::integral Integer>
  absl::StatusOr<Scalar> operator()(Integer value) const {
    if (!IsIntegerOrBool(beside)) return (*this)(static_cast<double>(value));
    const DType own = std::in_range<std::int64_t>(value) ? DType::kInt64 : DType::kUint64;
    const DType dtype = beside == DType::kBool ? own : beside;
    Scalar scalar = Encoded(dtype, value, /*saturate=*/true);
    if (LoadAs<Integer>(dtype, scalar.bytes.data(), 0) == value) return scalar;
    if (TakesFloats(op)) return Encoded(DType::kFloat64, value);
    if (OnlyCompares(op)) return Encoded(own, value);
    return InvalidArgument("%s: the integer %d does not fit in %v", op, value, dtype);
  }

  absl::StatusOr<Scalar> operator()(double value) const {
    // This dtype has no infinity, so a larger value would become NaN.
    constexpr double kLargestFloat8 = 448;
    const bool overflows = beside == DType::kFloat8E4M3 && std::abs(value) > kLargestFloat8;
    if (IsIntegerOrBool(beside) || (overflows && OnlyCompares(op)))
      return Encoded(DType::kFloat64, value);
    return Encoded(beside, value,
                   overflows && IsAmong(op, {"clip", "fmax", "fmin", "maximum", "minimum"}));
  }

  absl::StatusOr<Scalar> operator()(std::complex<double> value) const {
    return Encoded(
        IsIntegerOrBool(beside) ? DType::kComplex128 : Promote(beside, DType::kComplex64),
        Complex<double>{value.real(), value.imag()});
  }

  std::string_view op;
  DType beside;
};

}  // namespace

bool IsValueOperand(std::string_view op, std::size_t position) {
  if (op == "where") return position > 0;
  if (IsAmong(op, {"slice_at", "gather"})) return position < 1;
  return position < 2 || !IsAmong(op, {"assign_at", "scatter"});
}

absl::StatusOr<Scalar> ScalarFor(const Operand::Number& number, std::string_view op,
                                 std::optional<DType> beside) {
  // Beside the lowest kind, every number keeps its own.
  return std::visit(ScalarMaker{op, beside.value_or(DType::kBool)}, number);
}

}  // namespace tensoryard::client
