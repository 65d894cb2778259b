#include "formats/dialect.h"

#include <algorithm>
#include <map>
#include <span>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "engine/core/status.h"
#include "formats/cells.h"

namespace tensoryard::formats {
namespace {

std::size_t CommonestWidth(Records records) {
  std::map<std::size_t, int> counts;
  std::size_t commonest = 0;
  Record record;
  for (int i = 0; i < kSampledRecords && records.Next(record); ++i) {
    const int count = ++counts[record.fields.size()];
    // Of two that are as common, the later is the likelier to be the rows'.
    if (count >= counts[commonest]) commonest = record.fields.size();
  }
  return commonest;
}

// The share of each record's cells that are numbers, added up. Nothing if it splits no record.
double NumberShare(Records records) {
  const std::size_t width = CommonestWidth(records);
  double total = 0;
  bool splits = records.separator() == Records::kNoSeparator;
  Record record;
  for (int i = 0; i < kSampledRecords && records.Next(record); ++i) {
    const auto filled = std::ssize(record.fields) - std::ranges::count(record.fields, "");
    const auto numbers = std::ranges::count_if(record.fields, IsNumber);
    // A title such as "Run 7" says nothing about how the rows are separated.
    if (numbers < filled && record.fields.size() != width) continue;
    if (filled > 0) total += static_cast<double>(numbers) / static_cast<double>(filled);
    splits |= record.fields.size() > 1 && numbers > 0;
  }
  return splits ? total : -1;
}

// Whether spaces separate numbers within some cell, and not just the words of a label like "Run 1".
bool HasSpacedNumbers(Records records) {
  Record record;
  for (int i = 0; i < kSampledRecords && records.Next(record); ++i) {
    for (const std::string_view cell : record.fields) {
      const std::vector<std::string_view> words = absl::StrSplit(cell, ' ');
      if (words.size() > 1 &&
          std::ranges::all_of(words, [](auto word) { return word.empty() || IsNumber(word); }))
        return true;
    }
  }
  return false;
}

// The text without its last lines, of which empty ones do not count.
std::string_view WithoutFooter(std::string_view text, std::int64_t lines) {
  for (; lines > 0 && !text.empty(); --lines) {
    const std::size_t end = absl::StripTrailingAsciiWhitespace(text).find_last_of("\r\n");
    text = text.substr(0, end == std::string_view::npos ? 0 : end + 1);
  }
  return text;
}

}  // namespace

Records SplitTable(std::string_view text, const ReadOptions& options) {
  text = WithoutFooter(text, options.skip_footer.value_or(0));
  const auto split = [&](char separator, std::int64_t skipped) {
    Records records(text, separator, options.comments);
    records.SkipLines(std::max(skipped, options.skip_lines));
    return records;
  };
  // Excel's own way of saying it.
  const bool is_named =
      text.size() > 5 && text.starts_with("sep=") && (text[5] == '\r' || text[5] == '\n');
  if (options.separator || is_named)
    return split(options.separator.value_or(is_named ? text[4] : ','), is_named ? 1 : 0);

  char best = Records::kNoSeparator;
  double most = -1;
  // In the order in which they win a tie.
  for (const char separator : {'\t', ';', '|', ',', ' ', Records::kNoSeparator}) {
    if (separator == ',' && options.decimal == ',') continue;
    if (separator == ' ' && best == '\t' && !HasSpacedNumbers(split(best, 0))) continue;
    if (const double share = NumberShare(split(separator, 0)); share > most + 1e-9) {
      most = share;
      best = separator;
    }
  }
  return split(best, 0);
}

absl::StatusOr<char> FindDecimalMark(Records body, std::span<const std::size_t> columns,
                                     const ReadOptions& options) {
  if (options.decimal) return *options.decimal;
  // Where semicolons separate, a point is as likely to group thousands as to start decimals.
  const bool doubts_points = body.separator() == ';';
  const bool may_have_commas = absl::StrContains(body.rest(), body.separator() == ',' ? '"' : ',');
  if (!may_have_commas && !(doubts_points && absl::StrContains(body.rest(), '.'))) return '.';

  absl::Status doubt;
  for (Record record; body.Next(record);) {
    for (const std::size_t column : columns) {
      const std::string_view cell = column < record.fields.size() ? record.fields[column] : "";
      if (cell.find_first_of(".,") == std::string_view::npos || cell.starts_with('(')) continue;
      const bool by_point = ReadCell(cell, '.').has_value();
      if (by_point != ReadCell(cell, ',').has_value()) return by_point ? '.' : ',';
      if (!by_point || !doubt.ok() || (!doubts_points && !absl::StrContains(cell, ','))) continue;
      doubt = InvalidArgument(
          "line %d, column %d: %s could have decimals or thousands; pass --decimal . or --decimal "
          ",",
          record.line, column + 1, Quoted(cell));
    }
  }
  if (!doubt.ok()) return doubt;
  return '.';
}

}  // namespace tensoryard::formats
