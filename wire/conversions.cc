#include "wire/conversions.h"

#include <array>
#include <optional>

#include "engine/core/status.h"

namespace tensoryard::wire {
namespace {

constexpr std::array<std::pair<ErrorKind, std::string_view>, 7> kKindNames = {{
    {ErrorKind::kType, "type"},
    {ErrorKind::kLinearAlgebra, "linalg"},
    {ErrorKind::kNotFinite, "nonfinite"},
    {ErrorKind::kVersionConflict, "version"},
    {ErrorKind::kStorage, "storage"},
    {ErrorKind::kCancelled, "cancelled"},
    {ErrorKind::kShutDown, "shutdown"},
}};

std::optional<AttributeValue> ValueOf(const v1::Attribute& attribute) {
  switch (attribute.kind_case()) {
    case v1::Attribute::kBoolValue: return attribute.bool_value();
    case v1::Attribute::kIntValue: return attribute.int_value();
    case v1::Attribute::kFloatValue: return attribute.float_value();
    case v1::Attribute::kComplexValue:
      return Complex<double>{attribute.complex_value().real(), attribute.complex_value().imag()};
    case v1::Attribute::kStringValue: return attribute.string_value();
    case v1::Attribute::kIntListValue: {
      const v1::Attribute::IntList& given = attribute.int_list_value();
      IntList list(given.values().begin(), given.values().end());
      list.insert(list.end(), given.wide_values().begin(), given.wide_values().end());
      return list;
    }
    case v1::Attribute::KIND_NOT_SET: break;
  }
  return std::nullopt;
}

struct AttributeWriter {
  v1::Attribute* out;

  void operator()(bool value) const { out->set_bool_value(value); }
  void operator()(std::int64_t value) const { out->set_int_value(value); }
  void operator()(double value) const { out->set_float_value(value); }
  void operator()(Complex<double> value) const {
    out->mutable_complex_value()->set_real(value.real);
    out->mutable_complex_value()->set_imag(value.imag);
  }
  void operator()(const std::string& value) const { out->set_string_value(value); }
  void operator()(const IntList& value) const {
    out->mutable_int_list_value()->mutable_values()->Assign(value.begin(), value.end());
  }
};

}  // namespace

absl::StatusOr<DType> FromWire(v1::DType dtype) {
  if (const auto known = DTypeFromNumber(dtype)) return *known;
  return TypeError("%d is not the number of a dtype", static_cast<int>(dtype));
}

absl::StatusOr<TensorType> FromWire(v1::DType dtype,
                                    const google::protobuf::RepeatedField<std::int64_t>& shape) {
  TensorType type = {.shape = Shape(shape.begin(), shape.end())};
  TY_ASSIGN_OR_RETURN(type.dtype, FromWire(dtype));
  TY_RETURN_IF_ERROR(Validate(type));
  return type;
}

absl::StatusOr<Attributes> FromWire(const AttributeMap& attributes) {
  Attributes result;
  result.reserve(attributes.size());
  for (const auto& [name, attribute] : attributes) {
    std::optional<AttributeValue> value = ValueOf(attribute);
    if (!value) return InvalidArgument("attribute %s has no value", Quoted(name));
    result.emplace_back(name, *std::move(value));
  }
  return result;
}

void ToWire(const Attributes& attributes, AttributeMap& out) {
  for (const auto& [name, value] : attributes) std::visit(AttributeWriter{&out[name]}, value);
}

OpInfo FromWire(const v1::OpInfo& info) {
  OpInfo result = {.name = info.name(),
                   .summary = info.summary(),
                   .operands = {info.operands().begin(), info.operands().end()},
                   .host_note = info.host_note(),
                   .results = {info.results().begin(), info.results().end()},
                   .family = info.family()};
  for (const v1::AttributeInfo& attribute : info.attributes()) {
    result.attributes.push_back({.name = attribute.name(),
                                 .type = static_cast<AttributeType>(attribute.type()),
                                 .summary = attribute.summary(),
                                 .default_value = ValueOf(attribute.default_value()),
                                 .required = attribute.required(),
                                 .neutral = attribute.neutral()});
  }
  return result;
}

void ToWire(const OpInfo& info, v1::OpInfo& out) {
  out.set_name(info.name);
  out.set_summary(info.summary);
  out.mutable_operands()->Assign(info.operands.begin(), info.operands.end());
  out.set_host_note(info.host_note);
  out.mutable_results()->Assign(info.results.begin(), info.results.end());
  out.set_family(info.family);
  for (const AttributeSpec& spec : info.attributes) {
    v1::AttributeInfo& attribute = *out.add_attributes();
    attribute.set_name(spec.name);
    attribute.set_type(static_cast<int>(spec.type));
    attribute.set_summary(spec.summary);
    attribute.set_required(spec.required);
    attribute.set_neutral(spec.neutral);
    if (spec.default_value) {
      std::visit(AttributeWriter{attribute.mutable_default_value()}, *spec.default_value);
    }
  }
}

absl::Status FromWire(const v1::Error& error) {
  return MakeError(error.code(), error.message(), error.kind());
}

void ToWire(const absl::Status& status, v1::Error& out) {
  out.set_code(status.raw_code());
  out.set_message(status.message());
  out.set_kind(KindName(status));
}

std::string_view KindName(const absl::Status& status) {
  for (const auto& [kind, name] : kKindNames) {
    if (kind == KindOf(status)) return name;
  }
  return "";
}

absl::Status MakeError(int code, std::string_view message, std::string_view kind_name) {
  absl::Status status(static_cast<absl::StatusCode>(code), message);
  for (const auto& [kind, name] : kKindNames) {
    if (name == kind_name) return WithKind(status, kind);
  }
  return status;
}

}  // namespace tensoryard::wire
