#pragma once

// Laying text out for people.

#include <string>
#include <string_view>
#include <vector>

namespace tensoryard::cli {

using Table = std::vector<std::vector<std::string>>;

// In aligned columns.
std::string FormatTable(const Table& rows, std::string_view indent = "");

// `share` of `width` characters, to an eighth of one, and spaces for the rest.
std::string Bar(double share, int width);

std::string FormatAge(double seconds);
std::string FormatRate(double bytes_per_second);

struct TerminalSize {
  int columns = 80;
  int rows = 24;
};
TerminalSize SizeOfTerminal(int descriptor);

}  // namespace tensoryard::cli
