#include "formats/numbers.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "engine/core/element_cast.h"
#include "engine/core/status.h"

namespace tensoryard::formats {
namespace {

// from_chars takes no plus sign.
template <typename T>
std::optional<T> FromChars(std::string_view text) {
  if (text.size() > 1 && text[0] == '+' && text[1] != '-') text.remove_prefix(1);
  T value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (end != text.end() || error == std::errc::invalid_argument) return std::nullopt;
  if (error == std::errc()) return value;
  // Out of range: a float is then 0 or Inf, as it is to NumPy.
  if constexpr (std::is_floating_point_v<T>) return std::strtod(std::string(text).c_str(), nullptr);
  return std::nullopt;
}

// `text` has lost its "j".
std::optional<Number> ParseComplex(std::string_view text) {
  // The imaginary part starts at the last sign that is not an exponent's.
  std::size_t split = text.find_last_of("+-");
  if (split != std::string_view::npos && split > 0 && (text[split - 1] | 0x20) == 'e') {
    split = text.find_last_of("+-", split - 1);
  }
  if (split == std::string_view::npos) split = 0;
  const std::optional<double> real = split == 0 ? 0 : FromChars<double>(text.substr(0, split));
  const std::optional<double> imag = FromChars<double>(text.substr(split));
  if (!real || !imag) return std::nullopt;
  return Number{.kind = Number::Kind::kComplex, .value = {*real, *imag}};
}

template <typename Integer>
std::optional<Number> ParseInteger(std::string_view text, Number::Kind kind) {
  const std::optional<Integer> value = FromChars<Integer>(text);
  if (!value) return std::nullopt;
  const double real = *value == 0 && text[0] == '-' ? -0.0 : static_cast<double>(*value);
  return Number{.kind = kind, .value = {real, 0}, .integer = static_cast<std::int64_t>(*value)};
}

template <typename T, typename... Format>
std::string ToChars(T value, Format... format) {
  std::array<char, 32> text;
  return {text.data(), std::to_chars(text.begin(), text.end(), value, format...).ptr};
}

template <typename T>
std::string FormatValue(T value, int digits) {
  if constexpr (std::is_same_v<T, BoolByte>) {
    return value == BoolByte{} ? "false" : "true";
  } else if constexpr (std::is_integral_v<T>) {
    return ToChars(value);
  } else if constexpr (kIsComplex<T>) {
    const std::string imag = FormatValue(value.imag, digits);
    return FormatValue(value.real, digits) + (imag[0] == '-' ? "" : "+") + imag + "j";
  } else {
    const auto wide = Cast<double>(value);
    if (std::isnan(wide)) return "nan";
    if constexpr (kIsNarrowFloat<T>) {
      // Whole numbers are not shortened: 65504 is not helped by being called 65500.
      for (int tried = 1; std::trunc(wide) != wide || std::abs(wide) > 1e9; ++tried) {
        std::string text = ToChars(wide, std::chars_format::general, tried);
        if (Cast<T>(FromChars<double>(text).value_or(0)).bits == value.bits) return text;
      }
      return ToChars(wide, std::chars_format::fixed);
    } else {
      if (digits >= std::numeric_limits<T>::max_digits10) return ToChars(value);
      return ToChars(value, std::chars_format::general, digits);
    }
  }
}

}  // namespace

std::optional<Number> ParseNumber(std::string_view text) {
  if (auto integer = ParseInteger<std::int64_t>(text, Number::Kind::kInteger)) return integer;
  if (auto huge = ParseInteger<std::uint64_t>(text, Number::Kind::kHugeInteger)) return huge;
  if (const auto real = FromChars<double>(text))
    return Number{.kind = Number::Kind::kReal, .value = {*real, 0}};
  if (const bool truth = absl::EqualsIgnoreCase(text, "true");
      truth || absl::EqualsIgnoreCase(text, "false")) {
    return Number{
        .kind = Number::Kind::kBool, .value = {truth ? 1.0 : 0.0, 0}, .integer = truth ? 1 : 0};
  }
  if (text.starts_with('(') && text.ends_with(')')) text = text.substr(1, text.size() - 2);
  return absl::ConsumeSuffix(&text, "j") || absl::ConsumeSuffix(&text, "i") ? ParseComplex(text)
                                                                            : std::nullopt;
}

DType CommonDType(std::span<const Number> numbers) {
  if (numbers.empty()) return DType::kFloat64;
  switch (std::ranges::max(numbers, {}, &Number::kind).kind) {
    case Number::Kind::kBool: return DType::kBool;
    case Number::Kind::kInteger: return DType::kInt64;
    case Number::Kind::kHugeInteger:
      return std::ranges::any_of(numbers, [](const Number& n) { return n.value.real < 0; })
                 ? DType::kFloat64
                 : DType::kUint64;
    case Number::Kind::kReal: return DType::kFloat64;
    case Number::Kind::kComplex: break;
  }
  return DType::kComplex128;
}

absl::StatusOr<HostArray> ToArray(std::span<const Number> numbers, TensorType type) {
  TY_ASSIGN_OR_RETURN(HostArray array, HostArray::Allocate(std::move(type)));
  const DType dtype = array.type.dtype;
  for (std::int64_t i = 0; i < std::ssize(numbers); ++i) {
    IsIntegerOrBool(dtype) ? StoreAs(dtype, array.data.get(), i, numbers[i].integer)
                           : StoreAs(dtype, array.data.get(), i, numbers[i].value);
  }
  return array;
}

std::string FormatElement(DType dtype, const void* elements, std::int64_t index, int digits) {
  return VisitDType(dtype, [&]<typename T>(T) {
    return FormatValue(static_cast<const T*>(elements)[index], digits);
  });
}

std::string FormatExactly(DType dtype, const void* element) {
  if (!IsRealFloat(dtype) && !IsComplex(dtype)) return FormatElement(dtype, element, 0);
  if (IsComplex(dtype)) {
    const auto wide = LoadAs<Complex<double>>(dtype, element, 0);
    return FormatElement(DType::kComplex128, &wide, 0);
  }
  // The shortest text of a narrower float is another number to a reader that takes it as a double.
  const auto wide = LoadAs<double>(dtype, element, 0);
  const std::string text = FormatElement(DType::kFloat64, &wide, 0);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

}  // namespace tensoryard::formats
