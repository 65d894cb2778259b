#include "formats/json.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "engine/core/element_cast.h"
#include "engine/core/status.h"
#include "formats/cells.h"
#include "formats/numbers.h"

namespace tensoryard::formats {
namespace {

class JsonFlattener {
 public:
  explicit JsonFlattener(const ReadOptions& options) : gaps_(options.gaps) {}

  // `dtype` is the one that the document names, if it does. A complex number is then a pair.
  absl::StatusOr<HostArray> Flatten(const Json& root, std::optional<DType> dtype) {
    for (const Json* first = &root; first->is_array(); first = &first->front()) {
      if (shape_.size() > kMaxRank)
        return InvalidArgument("its arrays nest deeper than %d", kMaxRank);
      shape_.push_back(std::ssize(*first));
      if (first->empty()) break;
    }
    TY_RETURN_IF_ERROR(Visit(root));
    const DType common = CommonDType(numbers_);
    const bool holds =
        dtype && (!IsIntegerOrBool(*dtype) || IsIntegerOrBool(common)) && !IsComplex(common);
    TY_ASSIGN_OR_RETURN(HostArray array,
                        ToArray(numbers_, {holds ? ComponentType(*dtype) : common, shape_}));
    if (dtype && IsIntegerOrBool(*dtype)) TY_RETURN_IF_ERROR(CheckEachIs(*dtype, array));
    if (holds && IsComplex(*dtype) && !shape_.empty() && shape_.back() == 2) {
      array.type.dtype = *dtype;
      array.type.shape.pop_back();
    }
    return array;
  }

 private:
  absl::Status Wrong(std::string_view how) const {
    return InvalidArgument("the item at [%s] %s", absl::StrJoin(index_, "]["), how);
  }

  absl::Status CheckEachIs(DType integers, const HostArray& array) const {
    for (std::int64_t i = 0; i < std::ssize(numbers_); ++i) {
      const double value = numbers_[i].value.real;
      // A gap that was filled widens the array, as it does a table.
      if (numbers_[i].kind == Number::Kind::kReal && gaps_) continue;
      if (LoadAs<double>(array.type.dtype, array.data.get(), i) != std::trunc(value))
        return InvalidArgument("its dtype is %v, which does not hold %g", integers, value);
    }
    return absl::OkStatus();
  }

  absl::Status Visit(const Json& item) {
    if (index_.size() == shape_.size()) return Leaf(item);
    const std::int64_t extent = shape_[index_.size()];
    if (!item.is_array() || std::ssize(item) != extent) {
      return Wrong(absl::StrFormat("is not an array of %d, as the first at its depth is", extent));
    }
    index_.push_back(0);
    for (const Json& inner : item) {
      TY_RETURN_IF_ERROR(Visit(inner));
      ++index_.back();
    }
    index_.pop_back();
    return absl::OkStatus();
  }

  absl::Status Leaf(const Json& item) {
    if (item.is_structured()) {
      return Wrong(
          absl::StrCat("is an ", item.type_name(), ", not a number",
                       item.is_object() ? "; from pandas, save with orient='values'" : ""));
    }
    if (item.is_number_float()) return AddReal(item.get<double>());
    const std::string text = item.is_string() ? item.get<std::string>() : item.dump();
    const std::optional<Number> number = ParseNumber(text);
    if (number) {
      numbers_.push_back(*number);
      return absl::OkStatus();
    }
    if (!IsGap(text)) return Wrong(absl::StrCat("is ", Quoted(text), ", not a number"));
    if (gaps_) return AddReal(*gaps_);
    return Wrong(absl::StrCat("is ", item.is_null() ? text : Quoted(text),
                              "; pass --gaps nan, or a number, to fill gaps"));
  }

  absl::Status AddReal(double value) {
    numbers_.push_back({.kind = Number::Kind::kReal, .value = {value, 0}});
    return absl::OkStatus();
  }

  const std::optional<double> gaps_;
  Shape shape_;
  Shape index_;
  std::vector<Number> numbers_;
};

bool IsPrintedResult(const Json& json) {
  return json.is_object() && json.contains("values") && json.contains("dtype") &&
         json["dtype"].is_string();
}

// The values may be nested as the shape says, or flat. Nesting alone cannot show every empty shape.
absl::Status TakeShape(const Json& extents, TensorType& type) {
  TensorType stated = {type.dtype};
  const auto is_extent = [](const Json& each) { return each.is_number_unsigned(); };
  if (!extents.is_array() || !std::all_of(extents.begin(), extents.end(), is_extent))
    return InvalidArgument("its shape is not an array of whole numbers");
  for (const Json& extent : extents) stated.shape.push_back(extent.get<std::int64_t>());
  TY_RETURN_IF_ERROR(Validate(stated));
  const bool may_differ = type.rank() == 1 || type.element_count() == 0;
  if (stated != type && !(may_differ && stated.element_count() == type.element_count())) {
    return InvalidArgument("its shape is %s, and its values have the shape %s",
                           FormatShape(stated.shape), FormatShape(type.shape));
  }
  type = std::move(stated);
  return absl::OkStatus();
}

absl::StatusOr<InputArray> ReadJsonArray(const Json& json, const ReadOptions& options) {
  const bool is_typed = IsPrintedResult(json);
  const auto dtype = is_typed ? DTypeFromName(json["dtype"].get<std::string>()) : std::nullopt;
  TY_ASSIGN_OR_RETURN(HostArray array,
                      JsonFlattener(options).Flatten(is_typed ? json["values"] : json, dtype));
  if (is_typed && json.contains("shape")) TY_RETURN_IF_ERROR(TakeShape(json["shape"], array.type));
  return InMemory(std::move(array));
}

// Where the string that opens at `at` ends.
std::size_t PastString(std::string_view text, std::size_t at) {
  for (++at; at < text.size() && text[at] != '"';) at += text[at] == '\\' ? 2 : 1;
  return std::min(at + 1, text.size());
}

std::string WithNonFiniteQuoted(std::string_view text) {
  std::string quoted;
  while (!text.empty()) {
    const bool is_string = text[0] == '"';
    const std::string_view token =
        text.substr(0, is_string ? PastString(text, 0)
                                 : std::max<std::size_t>(text.find_first_of(" \t\r\n,:[]{}\""), 1));
    const bool is_word = !is_string && absl::ascii_isalpha(token.back());
    const std::optional<Number> number = is_word ? ParseNumber(token) : std::nullopt;
    const std::string_view quote = number && !std::isfinite(number->value.real) ? "\"" : "";
    absl::StrAppend(&quoted, quote, token, quote);
    text.remove_prefix(token.size());
  }
  return quoted;
}

}  // namespace

absl::StatusOr<Json> ParseJsonWithNonFinite(std::string_view text) {
  absl::StatusOr<Json> strict = ParseJson(text);
  return strict.ok() ? std::move(strict) : ParseJson(WithNonFiniteQuoted(text));
}

absl::StatusOr<InputGroup> ReadJson(const Json& root, const ReadOptions& options) {
  if (!root.is_object() || IsPrintedResult(root)) return GroupOfOne(ReadJsonArray(root, options));
  InputGroup group;
  for (const auto& [key, value] : root.items())
    group.members.push_back(OpenedMember(key, ReadJsonArray(value, options)));
  return group;
}

absl::Status WriteJson(const OutputArray& array, OutputFile& file) {
  const TensorType& type = array.type;
  const auto append = [&](const void* element, std::int64_t index, std::string& text) {
    const auto value = LoadAs<double>(type.dtype, element, 0);
    text += std::isfinite(value) ? FormatExactly(type.dtype, element)
            : std::isnan(value)  ? "\"NaN\""
            : value > 0          ? "\"Infinity\""
                                 : "\"-Infinity\"";
    int ended = 0;
    for (std::int64_t left = index + 1;
         ended < type.rank() && left % type.shape[type.rank() - 1 - ended] == 0;)
      left /= type.shape[type.rank() - ++ended];
    text.append(ended, ']');
    if (ended < type.rank()) text.append(ended == 0 ? "," : ",\n").append(ended, '[');
  };
  TY_RETURN_IF_ERROR(file.Write(std::string(type.rank(), '[')));
  TY_RETURN_IF_ERROR(SendAsText(array, false, append, [&](auto text) { return file.Write(text); }));
  return file.Write("\n");
}

}  // namespace tensoryard::formats
