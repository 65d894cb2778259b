#include "formats/json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "engine/core/element_cast.h"
#include "engine/core/status.h"
#include "formats/literal.h"
#include "formats/numbers.h"

namespace tensoryard::formats {
namespace {

using Json = nlohmann::json;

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
    if (item.is_null() && !gaps_)
      return Wrong("is null; pass --gaps nan, or a number, to fill gaps");
    if (item.is_null() || item.is_number_float()) {
      const double value = item.is_null() ? gaps_.value_or(0) : item.get<double>();
      numbers_.push_back({.kind = Number::Kind::kReal, .value = {value, 0}});
      return absl::OkStatus();
    }
    const std::string text = item.is_string() ? item.get<std::string>() : item.dump();
    const std::optional<Number> number = ParseNumber(text);
    if (!number) return Wrong(absl::StrCat("is ", Quoted(text), ", not a number"));
    numbers_.push_back(*number);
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

absl::StatusOr<HostArray> ReadDocument(const Json& root, const std::string& key,
                                       const ReadOptions& options) {
  const Json* chosen = &root;
  if (root.is_object() && !IsPrintedResult(root)) {
    std::vector<std::string> keys;
    for (const auto& member : root.items()) keys.push_back(member.key());
    TY_ASSIGN_OR_RETURN(const std::size_t index, PickArray(keys, key));
    chosen = &root[keys[index]];
  } else if (!key.empty()) {
    return InvalidArgument("it is one array, and has no %s", Quoted(key));
  }
  if (!IsPrintedResult(*chosen)) return JsonFlattener(options).Flatten(*chosen, std::nullopt);
  return JsonFlattener(options).Flatten((*chosen)["values"],
                                        DTypeFromName((*chosen)["dtype"].get<std::string>()));
}

}  // namespace

absl::StatusOr<InputArray> ReadJson(std::string_view text, const std::string& key,
                                    const ReadOptions& options) {
  absl::StatusOr<HostArray> array;
  try {
    array = ReadDocument(Json::parse(text), key, options);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    // Python's json module writes these bare, which makes the file one of our literals.
    const bool from_python = absl::StrContains(text, "NaN") || absl::StrContains(text, "Infinity");
    array = from_python
                ? ParseLiteral(text)
                : InvalidArgument("it is not JSON: %s", Quoted(what.substr(what.find(' ') + 1)));
  }
  if (!array.ok()) return array.status();
  return InMemory(*std::move(array));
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
