#include "engine/core/attributes.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "engine/core/shape.h"
#include "engine/core/status.h"

namespace tensoryard {
namespace {

struct Formatter {
  std::string operator()(bool value) const { return value ? "true" : "false"; }
  std::string operator()(std::int64_t value) const { return absl::StrCat(value); }
  std::string operator()(double value) const { return absl::StrCat(value); }
  std::string operator()(Complex<double> value) const {
    if (value.imag == 0) return absl::StrCat(value.real);
    return absl::StrFormat("%g%+gj", value.real, value.imag);
  }
  std::string operator()(const std::string& value) const { return Quoted(value); }
  std::string operator()(const IntList& value) const { return FormatShape(value); }
};

}  // namespace

std::string_view Name(AttributeType type) {
  switch (type) {
    case AttributeType::kBool: return "bool";
    case AttributeType::kInt: return "int";
    case AttributeType::kFloat: return "float";
    case AttributeType::kComplex: return "complex";
    case AttributeType::kString: return "string";
    case AttributeType::kIntList: return "int list";
  }
  return "an unknown type";
}

std::string FormatAttribute(const AttributeValue& value) { return std::visit(Formatter{}, value); }

}  // namespace tensoryard
