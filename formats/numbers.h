#pragma once

// Elements as text, and back.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "engine/core/element.h"
#include "engine/core/host_array.h"

namespace tensoryard::formats {

// A number that was read from text.
struct Number {
  // In the order in which a mix of them promotes.
  // A kind of a higher number can stand for every value of a lower one.
  enum class Kind : std::uint8_t {
    kBool = 0,
    kInteger = 1,
    kHugeInteger = 2,
    kReal = 3,
    kComplex = 4
  };

  Kind kind;
  Complex<double> value;
  // The exact value, for the first three kinds. A huge integer is above int64's range and within
  // uint64's.
  std::int64_t integer = 0;
};

// Reads "true", "-3", "1.5e3", "nan", "-inf", "1+2j", "1+2i" or "(1+2j)", with no spaces around it.
std::optional<Number> ParseNumber(std::string_view text);

// Returns the narrowest of bool, int64, uint64, float64 and complex128 that holds all the numbers.
DType CommonDType(std::span<const Number> numbers);
absl::StatusOr<HostArray> ToArray(std::span<const Number> numbers, TensorType type);

// Returns the shortest text that reads back as the same element of the array's dtype, but with no
// more than `digits` significant digits.
std::string FormatElement(DType dtype, const void* elements, std::int64_t index, int digits = 17);
// Formats an element for a file. The text reads back as the same value in any wider dtype too, and
// a float never looks like an integer.
std::string FormatExactly(DType dtype, const void* element);

}  // namespace tensoryard::formats
