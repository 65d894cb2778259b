#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <variant>

#include "absl/status/statusor.h"
#include "engine/core/attributes.h"

namespace tensoryard {

// A call's attributes, checked against its op's, with the defaults filled in.
class Settings {
 public:
  // Checks `given` against `specs`, and widens numbers as needed. `specs` must outlive the result.
  static absl::StatusOr<Settings> Bind(std::span<const AttributeSpec> specs, Attributes given);

  // Returns an attribute that is required or has a default.
  template <typename T>
  const T& Get(std::string_view name) const {
    return std::get<T>(*Lookup(name));
  }

  // Returns null if the attribute was not given and has no default.
  template <typename T>
  const T* Find(std::string_view name) const {
    return std::get_if<T>(Lookup(name));
  }

  // The `dtype` attribute, or `otherwise` if it was not given.
  absl::StatusOr<DType> DTypeOr(DType otherwise) const;

  // The memory that the given strings and lists take.
  std::int64_t given_bytes() const;

 private:
  Settings(std::span<const AttributeSpec> specs, Attributes given)
      : specs_(specs), given_(std::move(given)) {}

  const AttributeValue* Lookup(std::string_view name) const;

  std::span<const AttributeSpec> specs_;
  Attributes given_;
};

inline AttributeSpec Defaulted(std::string name, const AttributeValue& value, std::string summary) {
  return {std::move(name), TypeOf(value), std::move(summary), value, /*required=*/false};
}

inline AttributeSpec Optional(std::string name, AttributeType type, std::string summary) {
  return {std::move(name), type, std::move(summary), std::nullopt, /*required=*/false};
}

inline AttributeSpec Neutral(AttributeSpec spec) {
  spec.neutral = true;
  return spec;
}

inline AttributeSpec Required(std::string name, AttributeType type, std::string summary) {
  return {std::move(name), type, std::move(summary), std::nullopt, /*required=*/true};
}

}  // namespace tensoryard
