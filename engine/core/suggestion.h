#pragma once

#include <span>
#include <string>
#include <string_view>

namespace tensoryard {

// Returns "; did you mean 'X'?" for the candidate nearest to a mistyped word, or an empty string if
// none is near.
std::string DidYouMean(std::string_view word, std::span<const std::string> candidates);

// Lists the words as in "'a', 'b', 'c'". A long list is cut short.
std::string QuotedList(std::span<const std::string> words);

}  // namespace tensoryard
