#include "engine/core/byte_units.h"

#include <array>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "engine/core/sizes.h"
#include "engine/core/status.h"

namespace tensoryard {
namespace {

// Zero when `unit` is none that we know.
double UnitBytes(std::string_view unit) {
  if (unit.empty() || unit == "b") return 1;
  const std::size_t prefix = std::string_view("kmgt").find(unit[0]);
  if (prefix == std::string_view::npos) return 0;
  const std::string_view suffix = unit.substr(1);
  if (suffix == "b") return std::pow(1000.0, prefix + 1);
  return suffix.empty() || suffix == "i" || suffix == "ib" ? std::pow(1024.0, prefix + 1) : 0;
}

}  // namespace

std::string FormatBytes(std::int64_t bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; amount >= 1024; ++unit) amount /= 1024;
  return absl::StrFormat("%.4g %s", amount, kUnits[unit]);
}

absl::StatusOr<std::int64_t> ParseBytes(std::string_view text) {
  const std::size_t split = std::min(text.find_first_not_of("0123456789. "), text.size());
  const double unit = UnitBytes(absl::AsciiStrToLower(text.substr(split)));
  double amount = 0;
  if (!absl::SimpleAtod(text.substr(0, split), &amount) || amount * unit < 1 ||
      amount * unit > static_cast<double>(kMaxTensorBytes)) {
    return InvalidArgument("%s is not a size such as 512MiB or 8GiB", Quoted(text));
  }
  return static_cast<std::int64_t>(amount * unit);
}

}  // namespace tensoryard
