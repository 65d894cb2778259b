#include "cli/attribute_text.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "engine/core/status.h"
#include "engine/core/suggestion.h"
#include "formats/numbers.h"

namespace tensoryard::cli {
namespace {

std::optional<AttributeValue> ReadIntList(std::string_view text) {
  IntList list;
  for (const std::string_view item :
       absl::StrSplit(text, absl::ByAnyChar("[](), "), absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(item, &list.emplace_back())) return std::nullopt;
  }
  return list;
}

std::optional<AttributeValue> ReadValue(AttributeType type, const std::string& text) {
  using Kind = formats::Number::Kind;
  if (type == AttributeType::kString) return text;
  if (type == AttributeType::kIntList) return ReadIntList(text);
  if (bool truth = false; type == AttributeType::kBool && absl::SimpleAtob(text, &truth))
    return truth;
  const std::optional<formats::Number> number = formats::ParseNumber(text);
  if (!number || number->kind == Kind::kBool) return std::nullopt;
  if (type == AttributeType::kInt && number->kind == Kind::kInteger) return number->integer;
  if (type == AttributeType::kFloat && number->kind != Kind::kComplex) return number->value.real;
  if (type == AttributeType::kComplex) return number->value;
  return std::nullopt;
}

}  // namespace

absl::StatusOr<Attributes> ReadAttributes(const OpInfo& op, const Invocation& invocation) {
  Attributes attributes;
  for (const auto& [key, text] : invocation.attributes) {
    const auto spec = std::ranges::find(op.attributes, key, &AttributeSpec::name);
    if (spec == op.attributes.end()) {
      std::vector<std::string> names(op.attributes.size());
      std::ranges::transform(op.attributes, names.begin(), &AttributeSpec::name);
      return InvalidArgument("%s has no attribute %s ('tensoryard ops %s' lists them)%s", op.name,
                             Quoted(key), op.name, DidYouMean(key, names));
    }
    std::optional<AttributeValue> value = ReadValue(spec->type, text);
    if (!value)
      return InvalidArgument("%s needs type %s, got %s", key, Name(spec->type), Quoted(text));
    attributes.emplace_back(key, *std::move(value));
  }
  return attributes;
}

}  // namespace tensoryard::cli
