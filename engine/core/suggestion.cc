#include "engine/core/suggestion.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "engine/core/status.h"

namespace tensoryard {
namespace {

// Counts insertions, deletions, changes and swaps of neighbours, and ignores case.
std::size_t EditDistance(std::string_view a, std::string_view b) {
  const auto same = [&](std::size_t i, std::size_t j) {
    return absl::ascii_tolower(a[i - 1]) == absl::ascii_tolower(b[j - 1]);
  };
  std::vector<std::size_t> older(b.size() + 1);
  std::vector<std::size_t> old = older;
  std::vector<std::size_t> row = older;
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j))
        row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string DidYouMean(std::string_view word, std::span<const std::string> candidates) {
  std::size_t too_far = std::min<std::size_t>(1 + (word.size() / 3), 4);
  const std::string* nearest = nullptr;
  for (const std::string& candidate : candidates) {
    if (std::max(word.size(), candidate.size()) - std::min(word.size(), candidate.size()) >=
        too_far)
      continue;
    if (const std::size_t distance = EditDistance(word, candidate); distance < too_far) {
      too_far = distance;
      nearest = &candidate;
    }
  }
  return nearest == nullptr ? "" : absl::StrCat("; did you mean ", Quoted(*nearest), "?");
}

std::string QuotedList(std::span<const std::string> words) {
  constexpr std::size_t kMostListed = 20;
  std::string list;
  for (const std::string& word : words.first(std::min(words.size(), kMostListed)))
    absl::StrAppend(&list, list.empty() ? "" : ", ", Quoted(word));
  if (words.size() > kMostListed)
    absl::StrAppend(&list, " and ", words.size() - kMostListed, " more");
  return list;
}

}  // namespace tensoryard
