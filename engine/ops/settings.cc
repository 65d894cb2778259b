#include "engine/ops/settings.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "engine/core/shape.h"
#include "engine/core/status.h"

namespace tensoryard {
namespace {

void Widen(AttributeValue& value, AttributeType wanted) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    if (wanted == AttributeType::kFloat || wanted == AttributeType::kComplex) {
      value = static_cast<double>(*integer);
    }
  }
  if (const auto* real = std::get_if<double>(&value); real && wanted == AttributeType::kComplex) {
    value = Complex<double>{*real, 0};
  }
}

absl::Status UnknownAttribute(std::span<const AttributeSpec> specs, std::string_view name) {
  const std::string known =
      absl::StrJoin(specs, ", ", [](std::string* out, const auto& spec) { *out += spec.name; });
  return InvalidArgument("unknown attribute %s; it takes %s", Quoted(name),
                         specs.empty() ? "none" : known);
}

}  // namespace

absl::StatusOr<Settings> Settings::Bind(std::span<const AttributeSpec> specs, Attributes given) {
  for (auto& [name, value] : given) {
    const auto spec = std::ranges::find(specs, name, &AttributeSpec::name);
    if (spec == specs.end()) return UnknownAttribute(specs, name);
    Widen(value, spec->type);
    if (TypeOf(value) != spec->type) {
      return TypeError("attribute %s needs type %s, got the %s %s", name, Name(spec->type),
                       Name(TypeOf(value)), FormatAttribute(value));
    }
  }
  Settings settings(specs, std::move(given));
  for (const AttributeSpec& spec : specs) {
    if (spec.required && settings.Lookup(spec.name) == nullptr) {
      return InvalidArgument("needs the attribute %s", spec.name);
    }
  }
  return settings;
}

absl::StatusOr<DType> Settings::DTypeOr(DType otherwise) const {
  const auto* name = Find<std::string>("dtype");
  return name == nullptr ? otherwise : ParseDType(*name);
}

std::int64_t Settings::given_bytes() const {
  std::int64_t bytes = 0;
  for (const auto& [name, value] : given_) {
    if (const auto* text = std::get_if<std::string>(&value)) bytes += std::ssize(*text);
    if (const auto* list = std::get_if<IntList>(&value)) bytes += 8 * std::ssize(*list);
  }
  return bytes;
}

const AttributeValue* Settings::Lookup(std::string_view name) const {
  for (const auto& [key, value] : given_) {
    if (key == name) return &value;
  }
  for (const AttributeSpec& spec : specs_) {
    if (spec.name == name && spec.default_value) return &*spec.default_value;
  }
  return nullptr;
}

}  // namespace tensoryard
