#include "client/c/options.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "client/c/boundary.h"
#include "client/c/memory.h"
#include "client/c/values.h"
#include "engine/core/suggestion.h"

namespace tensoryard::c_client {
namespace {

absl::StatusOr<AttributeValue> IntegersFrom(const ty_value& value) {
  TY_ASSIGN_OR_RETURN(const Memory memory, Memory::From(value));
  if (memory.type().dtype != DType::kInt64 || memory.type().rank() != 1)
    return TypeError("a list of integers is a vector of int64, got %v", memory.type());
  IntList integers(value.shape[0]);
  for (std::int64_t i = 0; i < value.shape[0]; ++i) {
    std::memcpy(&integers[i], static_cast<const std::byte*>(value.data) + (i * value.strides[0]),
                sizeof(std::int64_t));
  }
  return integers;
}

absl::StatusOr<AttributeValue> AttributeFrom(const ty_value& value) {
  if (Is(ValueKind::kBoolean, value)) return value.integer != 0;
  if (Is(ValueKind::kInteger, value)) return value.integer;
  if (Is(ValueKind::kReal, value)) return value.parts[0];
  if (Is(ValueKind::kComplex, value)) return Complex<double>{value.parts[0], value.parts[1]};
  if (Is(ValueKind::kMemory, value)) return IntegersFrom(value);
  if (!Is(ValueKind::kText, value))
    return TypeError("needs a number, text or a list of integers, and got %s", Describe(value));
  TY_ASSIGN_OR_RETURN(const std::string_view text,
                      TextFrom(static_cast<const char*>(value.data), "text"));
  return std::string(text);
}

std::optional<double> AsReal(const AttributeValue& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return static_cast<double>(*integer);
  if (const auto* real = std::get_if<double>(&value)) return *real;
  return std::nullopt;
}

}  // namespace

absl::StatusOr<Attributes> AttributesFrom(const ty_option* options) {
  Attributes attributes;
  for (; options != nullptr && options->name != nullptr; ++options) {
    TY_ASSIGN_OR_RETURN(const std::string_view name, TextFrom(options->name, "option"));
    absl::StatusOr<AttributeValue> value = AttributeFrom(options->value);
    if (!value.ok()) return WithContext("the option " + Quoted(name), value.status());
    attributes.emplace_back(name, *std::move(value));
  }
  return attributes;
}

OptionReader::OptionReader(const ty_option* options) {
  absl::StatusOr<Attributes> given = AttributesFrom(options);
  status_ = given.status();
  if (given.ok()) given_ = *std::move(given);
}

const AttributeValue* OptionReader::Find(std::string_view name) {
  known_.emplace_back(name);
  const AttributeValue* found = nullptr;
  for (const auto& [each, value] : given_) {
    if (each != name) continue;
    if (found != nullptr) status_.Update(InvalidArgument("the option '%s' comes twice", name));
    found = &value;
  }
  return found;
}

std::nullopt_t OptionReader::Refuse(std::string_view name, std::string_view wanted,
                                    const AttributeValue& got) {
  status_.Update(
      InvalidArgument("the option '%s' takes %s, got %s", name, wanted, FormatAttribute(got)));
  return std::nullopt;
}

std::optional<std::string> OptionReader::Text(std::string_view name) {
  const AttributeValue* value = Find(name);
  if (value == nullptr) return std::nullopt;
  if (const auto* text = std::get_if<std::string>(value)) return *text;
  return Refuse(name, "text", *value);
}

std::optional<bool> OptionReader::Flag(std::string_view name) {
  const AttributeValue* value = Find(name);
  if (value == nullptr) return std::nullopt;
  if (const auto* flag = std::get_if<bool>(value)) return *flag;
  return Refuse(name, "a boolean", *value);
}

std::optional<std::int64_t> OptionReader::Count(std::string_view name, std::int64_t most) {
  const AttributeValue* value = Find(name);
  if (value == nullptr) return std::nullopt;
  const auto* count = std::get_if<std::int64_t>(value);
  if (count != nullptr && *count >= 0 && *count <= most) return *count;
  return Refuse(name, absl::StrCat("an integer from 0 to ", most), *value);
}

std::optional<std::chrono::duration<double>> OptionReader::Seconds(std::string_view name) {
  const AttributeValue* value = Find(name);
  if (value == nullptr) return std::nullopt;
  const std::optional<double> seconds = AsReal(*value);
  if (seconds && *seconds >= 0) return std::chrono::duration<double>(*seconds);
  return Refuse(name, "zero or more seconds", *value);
}

std::optional<std::complex<double>> OptionReader::Number(std::string_view name) {
  const AttributeValue* value = Find(name);
  if (value == nullptr) return std::nullopt;
  if (const auto* number = std::get_if<Complex<double>>(value))
    return std::complex(number->real, number->imag);
  if (const std::optional<double> real = AsReal(*value)) return *real;
  return Refuse(name, "a number", *value);
}

absl::Status OptionReader::Finish() const {
  TY_RETURN_IF_ERROR(status_);
  for (const auto& [name, value] : given_) {
    if (std::ranges::find(known_, name) != known_.end()) continue;
    return InvalidArgument("there is no option %s here, only %s", Quoted(name), QuotedList(known_));
  }
  return absl::OkStatus();
}

}  // namespace tensoryard::c_client
