#include "cli/index_text.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace tensoryard::cli {
namespace {

std::optional<client::Slice> ParseSlice(std::string_view text) {
  std::vector<std::optional<std::int64_t>> numbers;
  for (const std::string_view part : absl::StrSplit(text, ':')) {
    std::optional<std::int64_t>& number = numbers.emplace_back();
    if (!absl::StripAsciiWhitespace(part).empty() && !absl::SimpleAtoi(part, &number.emplace()))
      return std::nullopt;
  }
  if (const std::optional<std::int64_t> only = numbers[0]; numbers.size() == 1)
    return only ? std::optional(client::Slice::At(*only)) : std::nullopt;
  if (numbers.size() > 3) return std::nullopt;
  numbers.resize(3);
  if (numbers[2] == 0) return std::nullopt;
  return client::Slice{numbers[0], numbers[1], numbers[2].value_or(1)};
}

}  // namespace

std::optional<std::vector<client::Slice>> ParseIndex(std::string_view text) {
  std::vector<client::Slice> index;
  for (const std::string_view item : absl::StrSplit(text, ',')) {
    const std::optional<client::Slice> slice = ParseSlice(item);
    if (!slice) return std::nullopt;
    index.push_back(*slice);
  }
  return index;
}

}  // namespace tensoryard::cli
