#pragma once

// Completions and suggestions, drawn from the command line's own description.

#include <CLI/CLI.hpp>
#include <span>
#include <string>
#include <vector>

namespace tensoryard::cli {

// Returns the completions of the last of `words`. There are none where a file name is expected.
std::vector<std::string> Completions(const CLI::App& app, std::span<const std::string> words);

// Returns the error message for a command line with a word that `app` does not know.
std::string DescribeUnknownWord(const CLI::App& app);

std::vector<std::string> DTypeNames();

}  // namespace tensoryard::cli
