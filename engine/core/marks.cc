#include "engine/core/marks.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace tensoryard {
namespace {

// What stands between the brackets of a mark with this key, or nothing.
std::string_view MarkedList(std::string_view attrs, std::string_view key) {
  constexpr std::size_t kLongest = 96;
  if (!absl::ConsumePrefix(&attrs, "{\"") || !absl::ConsumePrefix(&attrs, key) ||
      !absl::ConsumePrefix(&attrs, "\":["))
    return {};
  const std::size_t end = attrs.substr(0, kLongest).find_first_not_of("0123456789,");
  return end != std::string_view::npos && attrs[end] == ']' ? attrs.substr(0, end) : "";
}

}  // namespace

std::string MarkOf(std::string_view attrs) {
  if (MarkedList(attrs, kQuantizedMark).empty() && MarkedList(attrs, kSparseMark).empty())
    return "";
  return absl::StrCat(attrs.substr(0, attrs.find(']')), "]}");
}

std::vector<std::int64_t> MarkedNumbers(std::string_view attrs, std::string_view key) {
  std::vector<std::int64_t> numbers;
  for (const std::string_view digits : absl::StrSplit(MarkedList(attrs, key), ',')) {
    if (!absl::SimpleAtoi(digits, &numbers.emplace_back())) return {};
  }
  return numbers;
}

bool IsQuantized(std::string_view attrs) {
  return MarkedNumbers(attrs, kQuantizedMark).size() == 3;
}

std::string DescribeMark(std::string_view attrs) {
  if (!MarkedList(attrs, kSparseMark).empty()) return "a sparse matrix";
  if (!IsQuantized(attrs)) return "a plain tensor";
  const std::vector<std::int64_t> numbers = MarkedNumbers(attrs, kQuantizedMark);
  return absl::StrCat("a quantized matrix (bits=", numbers[0], ", group=", numbers[1],
                      ", columns=", numbers[2], ")");
}

std::string WithMark(std::string_view attrs, std::string_view key,
                     std::span<const std::int64_t> numbers) {
  const std::string plain = WithoutMark(attrs);
  std::string_view members =
      absl::StripAsciiWhitespace(plain.empty() ? "{}" : std::string_view(plain));
  // The daemon says what is wrong with text that is no object.
  if (!absl::ConsumePrefix(&members, "{")) return std::string(attrs);
  members = absl::StripLeadingAsciiWhitespace(members);
  return absl::StrCat("{\"", key, "\":[", absl::StrJoin(numbers, ","), "]",
                      members == "}" ? "" : ",", members);
}

std::string WithoutMark(std::string_view attrs) {
  if (MarkOf(attrs).empty()) return std::string(attrs);
  std::string_view rest = absl::StripLeadingAsciiWhitespace(attrs.substr(attrs.find(']') + 1));
  return absl::ConsumePrefix(&rest, ",") ? absl::StrCat("{", rest) : "";
}

}  // namespace tensoryard
