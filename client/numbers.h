#pragma once

// Plain numbers as operands, by NumPy 2's rules for Python's numbers.

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

#include "client/client.h"

namespace tensoryard::client {

// A number in the dtype in which it is sent.
struct Scalar {
  TensorType type;
  alignas(double) std::array<std::byte, ItemSize(DType::kComplex128)> bytes = {};
};

// Whether an operand of `op` is a value, unlike an index or a condition. Numbers among the values
// take their dtype from the first array among them.
bool IsValueOperand(std::string_view op, std::size_t position);

// Converts a number to an operand of `op`. It takes the dtype `beside` of the array next to it, if
// there is one, unless the number is of a higher kind. Fails for an integer that the dtype cannot
// hold.
absl::StatusOr<Scalar> ScalarFor(const Operand::Number& number, std::string_view op,
                                 std::optional<DType> beside);

}  // namespace tensoryard::client
