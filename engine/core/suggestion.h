#pragma once

#include <span>
#include <string>
#include <string_view>

namespace tensoryard {

// "; did you mean 'X'?" for the candidate nearest to a mistyped word, or nothing if none is near.
std::string DidYouMean(std::string_view word, std::span<const std::string> candidates);

// "'a', 'b', 'c'", cut short if there are many.
std::string QuotedList(std::span<const std::string> words);

}  // namespace tensoryard
