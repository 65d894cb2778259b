#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "engine/core/element.h"

namespace tensoryard {

using IntList = std::vector<std::int64_t>;
using AttributeValue =
    std::variant<bool, std::int64_t, double, Complex<double>, std::string, IntList>;

// The numbers are those of the fields of the protocol's Attribute.
enum class AttributeType : std::uint8_t {
  kBool = 1,
  kInt = 2,
  kFloat = 3,
  kComplex = 4,
  kString = 5,
  kIntList = 6
};

inline AttributeType TypeOf(const AttributeValue& value) {
  using enum AttributeType;
  // This follows the variant's alternatives.
  constexpr AttributeType kTypes[] = {kBool, kInt, kFloat, kComplex, kString, kIntList};
  return kTypes[value.index()];
}

std::string_view Name(AttributeType type);
std::string FormatAttribute(const AttributeValue& value);

// An op's settings, by name.
using Attributes = std::vector<std::pair<std::string, AttributeValue>>;

// Describes one attribute that an op accepts.
struct AttributeSpec {
  std::string name;
  AttributeType type = AttributeType::kBool;
  std::string summary;
  std::optional<AttributeValue> default_value;
  bool required = false;
  // Whether its value affects neither the results' types nor whether the call is valid.
  bool neutral = false;
};

// The description of an op that clients can list.
struct OpInfo {
  std::string name;
  std::string summary;
  // The operands' names. A trailing "?" marks an optional operand, and "..." one or more.
  std::vector<std::string> operands;
  std::vector<AttributeSpec> attributes;
  // If the op, or part of it, runs on the host even for operands on the GPU, this says so.
  std::string host_note;
  // The names of its results. An attribute may leave some out.
  std::vector<std::string> results;
  // The rule that gives the results' shapes, or empty. docs/protocol.md lists the rules.
  std::string family;
};

}  // namespace tensoryard
