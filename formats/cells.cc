#include "formats/cells.h"

#include <algorithm>
#include <array>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace tensoryard::formats {
namespace {

bool AllDigits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, absl::ascii_isdigit);
}

// "1,234,567" or "12,34,567" without its marks, if that is what `whole` is.
std::optional<std::string> Ungrouped(std::string_view whole, char mark) {
  const std::vector<std::string_view> groups = absl::StrSplit(whole, mark);
  const bool is_grouped = std::ranges::all_of(groups, AllDigits) && groups[0].size() <= 3 &&
                          groups[0][0] != '0' && groups.back().size() == 3 &&
                          std::all_of(groups.begin() + 1, groups.end(), [](auto group) {
                            return group.size() == 2 || group.size() == 3;
                          });
  if (!is_grouped) return std::nullopt;
  return absl::StrReplaceAll(whole, {{std::string(1, mark), ""}});
}

// With a point for the decimal mark, and no grouping. `text` has no sign.
std::optional<std::string> WithPoint(std::string text, char decimal) {
  const char other = decimal == '.' ? ',' : '.';
  const std::size_t end = std::min(text.find(decimal), text.size());
  if (const std::size_t at = text.find_first_of(std::string{other, '\'', ' '}); at < end) {
    const std::optional<std::string> whole =
        Ungrouped(std::string_view(text).substr(0, end), text[at]);
    if (whole) text.replace(0, end, *whole);
  }
  if (absl::StrContains(text, other)) return std::nullopt;
  std::ranges::replace(text, ',', '.');
  return text;
}

// Fortran writes D or Q for E, and no letter before an exponent of three digits.
void RespellExponent(std::string& text) {
  const std::size_t letter = text.find_first_of("dDqQ");
  if (letter != std::string::npos && letter > 0 && !absl::ascii_isalpha(text[letter - 1]))
    text[letter] = 'e';
  const std::size_t sign = text.size() - 4;
  if (text.size() > 5 && (text[sign] == '+' || text[sign] == '-') &&
      AllDigits(text.substr(sign + 1)) && text.find('.') < sign &&
      absl::ascii_isdigit(text[sign - 1])) {
    text.insert(sign, "e");
  }
}

std::optional<Number> ReadRespelled(std::string_view cell, char decimal) {
  const std::string plain = absl::StrReplaceAll(
      cell,
      {{"\u2212", "-"}, {"\u221e", "inf"}, {"\u00a0", " "}, {"\u202f", " "}, {"\u2019", "'"}});
  std::string_view rest = absl::StripAsciiWhitespace(plain);
  bool negative = absl::ConsumePrefix(&rest, "-");
  for (const std::string_view currency : {"$", "\u20ac", "\u00a3", "\u00a5"}) {
    if (!absl::ConsumePrefix(&rest, currency) && !absl::ConsumeSuffix(&rest, currency)) continue;
    rest = absl::StripAsciiWhitespace(rest);
    negative = negative || absl::ConsumePrefix(&rest, "-");
  }
  if (!negative) absl::ConsumePrefix(&rest, "+");
  const bool is_percent = absl::ConsumeSuffix(&rest, "%");
  // From Microsoft's C library.
  if (rest.starts_with("1.#INF")) rest = "inf";
  if (rest.starts_with("1.#IND") || rest.starts_with("1.#QNAN")) rest = "nan";

  std::optional<std::string> text =
      WithPoint(std::string(absl::StripAsciiWhitespace(rest)), decimal);
  if (!text || text->starts_with('-') || text->starts_with('+')) return std::nullopt;
  RespellExponent(*text);
  return ParseNumber(absl::StrCat(negative ? "-" : "", *text, is_percent ? "e-2" : ""));
}

// Fortran's "(1.0,2.0)".
std::optional<Number> ReadPair(std::string_view cell) {
  if (!absl::ConsumePrefix(&cell, "(") || !absl::ConsumeSuffix(&cell, ")")) return std::nullopt;
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(cell, absl::MaxSplits(',', 1));
  const std::optional<Number> real = ReadRespelled(parts.first, '.');
  const std::optional<Number> imaginary = ReadRespelled(parts.second, '.');
  if (!real || !imaginary || std::max(real->kind, imaginary->kind) == Number::Kind::kComplex)
    return std::nullopt;
  return Number{.kind = Number::Kind::kComplex, .value = {real->value.real, imaginary->value.real}};
}

}  // namespace

std::optional<Number> ReadCell(std::string_view cell, char decimal) {
  if (cell == "NA" || cell == "<NA>") return ParseNumber("nan");
  if (decimal == '.' || !absl::StrContains(cell, '.')) {
    if (std::optional<Number> plain = ParseNumber(cell)) return plain;
  }
  if (std::optional<Number> pair = ReadPair(cell)) return pair;
  return ReadRespelled(cell, decimal);
}

bool IsNumber(std::string_view cell) {
  // A separator that follows a number does not end it in a decimal comma.
  return !cell.ends_with(',') && !cell.starts_with(',') &&
         (ReadCell(cell, '.') || ReadCell(cell, ','));
}

bool IsGap(std::string_view cell) {
  constexpr auto kWords =
      std::to_array<std::string_view>({"-", "--", ".", "..", ":", "?", "\u2013", "\u2014", "\\N",
                                       "n/a", "n.a.", "n.d.", "nil", "null", "none", "missing"});
  const auto has_only = [&](char c) { return cell.find_first_not_of(c) == std::string_view::npos; };
  return has_only('*') || (has_only('#') && cell.size() > 2) || StartsWithSpreadsheetError(cell) ||
         absl::EqualsIgnoreCase(cell, "#n/a") ||
         std::ranges::any_of(
             kWords, [&](std::string_view word) { return absl::EqualsIgnoreCase(cell, word); });
}

bool StartsWithSpreadsheetError(std::string_view text) {
  if (!text.starts_with('#')) return false;
  if (text.starts_with("#N/A") || text.starts_with("#NV")) return true;
  // Such as #DIV/0! and #NAME?, in any language.
  const std::size_t end = text.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ/0", 1);
  return end > 1 && end < text.size() && (text[end] == '!' || text[end] == '?');
}

}  // namespace tensoryard::formats
