#include "formats/records.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "formats/cells.h"

namespace tensoryard::formats {
namespace {

bool EndsLine(char c) { return c == '\n' || c == '\r'; }

std::size_t LineLength(std::string_view text) {
  return std::ranges::find_if(text, EndsLine) - text.begin();
}

// Zero if the line is no comment.
std::size_t CommentMarkerLength(std::string_view line) {
  if (line.starts_with("//")) return 2;
  return line[0] == '%' || line[0] == '!' || (line[0] == '#' && !StartsWithSpreadsheetError(line))
             ? 1
             : 0;
}

}  // namespace

void Records::PassLine(std::size_t length) {
  rest_.remove_prefix(length);
  rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : std::min<std::size_t>(rest_.size(), 1));
  ++line_;
}

void Records::SkipLines(std::int64_t count) {
  for (; count > 0 && !rest_.empty(); --count) PassLine(LineLength(rest_));
}

bool Records::SkipToRecord() {
  for (; !rest_.empty(); PassLine(LineLength(rest_))) {
    const std::string_view line = rest_.substr(SkipPadding(0));
    // DOS ended its files with a Ctrl-Z.
    if (line.empty() || EndsLine(line[0]) || line == "\x1a") {
      ++blanks_;
    } else if (const std::size_t marker = CommentMarkerLength(line); marker > 0) {
      ++comments_;
      last_comment_ = line.substr(marker, LineLength(line) - marker);
    } else {
      return true;
    }
  }
  return false;
}

std::size_t Records::SkipPadding(std::size_t at) const {
  while (at < rest_.size() && IsPadding(rest_[at])) ++at;
  return at;
}

std::size_t Records::TakeField(std::size_t at, Record& record) {
  const std::size_t start = at;
  std::size_t closed = 0;
  if (rest_.substr(at).starts_with('"')) {
    closed = rest_.find('"', at + 1);
    while (closed != std::string_view::npos && rest_.substr(closed).starts_with("\"\""))
      closed = rest_.find('"', closed + 2);
    record.has_open_quote |= closed == std::string_view::npos;
    record.starts_with_quote |= record.fields.empty();
    if (closed != std::string_view::npos) {
      line_ += std::ranges::count(rest_.substr(at, closed - at), '\n');
      at = closed + 1;
    }
  }
  for (; at < rest_.size() && !EndsLine(rest_[at]) && rest_[at] != separator_; ++at) {
    if (IsPadding(rest_[at]) && (separator_ == ' ' || rest_.substr(at + 1).starts_with("# ")))
      break;
  }
  std::string_view field = absl::StripTrailingAsciiWhitespace(rest_.substr(start, at - start));
  if (closed > start && closed == start + field.size() - 1)
    field = absl::StripAsciiWhitespace(field.substr(1, field.size() - 2));
  record.fields.push_back(field);
  return at;
}

bool Records::Next(Record& record) {
  if (!SkipToRecord()) return false;
  record.line = line_;
  record.fields.clear();
  record.starts_with_quote = record.has_open_quote = false;
  std::size_t at = SkipPadding(0);
  while (true) {
    at = SkipPadding(TakeField(at, record));
    if (at == rest_.size() || EndsLine(rest_[at]) || rest_.substr(at).starts_with("# ")) break;
    if (separator_ != ' ') at = SkipPadding(at + 1);
  }
  record.text = rest_.substr(0, at);
  PassLine(at + LineLength(rest_.substr(at)));
  return true;
}

}  // namespace tensoryard::formats
