#pragma once

// Laying text out for people.

#include <string>
#include <string_view>
#include <vector>

namespace tensoryard::cli {

using Table = std::vector<std::vector<std::string>>;

// Formats the rows in aligned columns.
std::string FormatTable(const Table& rows, std::string_view indent = "");

// Draws a bar that fills `share` of `width` characters, to an eighth of one, padded with spaces.
std::string Bar(double share, int width);

std::string FormatAge(double seconds);
std::string FormatRate(double bytes_per_second);

struct TerminalSize {
  int columns = 80;
  int rows = 24;
};
TerminalSize SizeOfTerminal(int descriptor);

}  // namespace tensoryard::cli
