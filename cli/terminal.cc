#include "cli/terminal.h"

#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "engine/core/byte_units.h"

namespace tensoryard::cli {
namespace {

std::size_t CountCharacters(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

std::string FormatTable(const Table& rows, std::string_view indent) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i + 1 < row.size(); ++i)
      widths[i] = std::max(widths[i], CountCharacters(row[i]));
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line(indent);
    for (std::size_t i = 0; i + 1 < row.size(); ++i)
      line.append(row[i]).append(widths[i] + 2 - CountCharacters(row[i]), ' ');
    absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(line + row.back()), "\n");
  }
  return text;
}

std::string Bar(double share, int width) {
  constexpr std::array<std::string_view, 9> kEighths = {" ", "▏", "▎", "▍", "▌",
                                                        "▋", "▊", "▉", "█"};
  const std::int64_t eighths = share > 0 ? std::lround(std::min(share, 1.0) * width * 8) : 0;
  std::string bar;
  for (std::int64_t i = 0; i < width; ++i)
    bar += kEighths[std::clamp<std::int64_t>(eighths - (8 * i), 0, 8)];
  return bar;
}

std::string FormatAge(double seconds) {
  if (seconds < 120) return absl::StrFormat("%.0f s", std::max(seconds, 0.0));
  if (seconds < 120 * 60) return absl::StrFormat("%.0f min", seconds / 60);
  if (seconds < 48 * 3600) return absl::StrFormat("%.0f h", seconds / 3600);
  return absl::StrFormat("%.0f days", seconds / 86400);
}

std::string FormatRate(double bytes_per_second) {
  return FormatBytes(std::llround(std::min(bytes_per_second, 1e18))) + "/s";
}

TerminalSize SizeOfTerminal(int descriptor) {
  winsize size = {};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0) return {};
  return {.columns = size.ws_col, .rows = size.ws_row};
}

}  // namespace tensoryard::cli
