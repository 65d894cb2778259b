#pragma once

// What the command line's own description says that a word could be.

#include <CLI/CLI.hpp>
#include <span>
#include <string>
#include <vector>

namespace tensoryard::cli {

// The words that the last of `words` starts. None where a file would do.
std::vector<std::string> Completions(const CLI::App& app, std::span<const std::string> words);

// For an app that has met a word that it does not know.
std::string DescribeUnknownWord(const CLI::App& app);

std::vector<std::string> DTypeNames();

}  // namespace tensoryard::cli
