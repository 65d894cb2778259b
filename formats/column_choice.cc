#include "formats/column_choice.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "engine/core/status.h"
#include "engine/core/suggestion.h"

namespace tensoryard::formats {

absl::StatusOr<std::vector<std::size_t>> ChooseColumns(std::span<const std::string> choices,
                                                       std::span<const std::string> names,
                                                       std::size_t width) {
  std::vector<std::size_t> columns;
  for (const std::string& choice : choices) {
    if (const auto count = std::ranges::count(names, choice); count > 0) {
      if (count > 1)
        return InvalidArgument("%d columns are called %s; pick one by number", count,
                               Quoted(choice));
      columns.push_back(std::ranges::find(names, choice) - names.begin());
      continue;
    }
    const std::pair<std::string, std::string> ends =
        absl::StrSplit(choice, absl::MaxSplits('-', 1));
    std::size_t first = 0;
    std::size_t last = width;
    if (!absl::SimpleAtoi(ends.first, &first) ||
        (!ends.second.empty() && !absl::SimpleAtoi(ends.second, &last))) {
      return InvalidArgument("it has no column %s; %s%s", Quoted(choice),
                             names.empty() ? "it has no header" : "it has " + QuotedList(names),
                             DidYouMean(choice, names));
    }
    if (!absl::StrContains(choice, '-')) last = first;
    if (first < 1 || first > last || last > width) {
      return InvalidArgument("--columns has %s, and its columns are 1 to %d", Quoted(choice),
                             width);
    }
    for (std::size_t c = first; c <= last; ++c) columns.push_back(c - 1);
  }
  return columns;
}

}  // namespace tensoryard::formats
