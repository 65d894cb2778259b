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

// No comment starts with such a character, which saves looking for one.
bool IsPartOfNumber(char c) { return absl::ascii_isdigit(c) || c == '.' || c == '-'; }

bool IsLetter(char c) { return absl::ascii_isalpha(c) || !absl::ascii_isascii(c); }

}  // namespace

std::size_t Record::filled() const {
  return fields.rend() - std::find_if(fields.rbegin(), fields.rend(),
                                      [](std::string_view field) { return !field.empty(); });
}

Records Records::Over(std::string_view text) const {
  Records other(text, separator_, markers_);
  other.pattern_ = pattern_;
  return other;
}

std::size_t Records::MarkerLength(std::string_view text) const {
  if (text.empty() || text[0] == separator_) return 0;
  if (!markers_ && text.starts_with("//")) return 2;
  return absl::StrContains(markers_.value_or("#%!"), text[0]) && !StartsWithSpreadsheetError(text)
             ? 1
             : 0;
}

MarkedLine Records::Classify(std::string_view line) const {
  const std::vector<bool>& is_text = pattern_.is_text;
  if (markers_ || is_text.size() < 2) return MarkedLine::kComment;
  Record record;
  Records(line, separator_).Split(record);
  if (record.fields.size() < is_text.size() || record.filled() > is_text.size())
    return MarkedLine::kComment;
  bool fits = true;
  bool has_number = false;
  for (std::size_t column = 1; column < is_text.size(); ++column) {
    const std::string_view cell = record.fields[column];
    const bool is_number = IsNumber(cell);
    has_number |= is_number;
    fits &= is_number || is_text[column] || IsGap(cell);
  }
  const std::string_view first = record.fields[0];
  if (fits && IsGap(first)) return MarkedLine::kRow;
  // People leave a space after a comment's marker, and seldom after a label's first character.
  const std::size_t past_marker = std::min(line.find_first_not_of(line[0]), line.size() - 1);
  const bool is_spaced = IsPadding(line[past_marker]);
  if (is_text[0] && fits && !is_spaced) return MarkedLine::kRow;
  if (!has_number) return MarkedLine::kComment;
  if (is_text[0] || !pattern_.reads_first_column)
    return fits || !is_spaced ? MarkedLine::kDoubtful : MarkedLine::kComment;
  // Among numbers, "#3" is a row that was commented out, but "#b" could be a damaged one.
  const bool hides_number = IsNumber(first.substr(std::min(past_marker, first.size())));
  return fits && !is_spaced && !hides_number ? MarkedLine::kDoubtful : MarkedLine::kComment;
}

bool Records::CommentFollows(std::size_t field, std::size_t at) const {
  const std::string_view text = rest_.substr(at);
  const std::size_t marker = MarkerLength(text);
  if (marker == 0 || at == field) return false;
  const bool is_apart = IsPadding(rest_[at - 1]);
  if (is_apart && (markers_ || text.starts_with("# "))) return true;
  // Any other marker counts only between a number and a word, so that "Run #3", "12 %" and "1.#INF"
  // stay cells.
  if (text[0] == '#' ? rest_[at - 1] == '.' : !is_apart || (text[0] == '%' && separator_ != ' '))
    return false;
  constexpr std::size_t kLongestNumber = 200;
  if (at - field > kLongestNumber) return false;
  const std::size_t start = SkipPadding(at + marker);
  const std::string_view word =
      rest_.substr(start, rest_.find_first_of(" \t\r\n,;|", start) - start);
  const bool is_word = text[0] == '#' ? !IsNumber(word) && !word.starts_with("##")
                                      : !word.empty() && IsLetter(word[0]);
  return is_word && IsNumber(absl::StripTrailingAsciiWhitespace(rest_.substr(field, at - field)));
}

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
    } else if (const std::size_t marker = MarkerLength(line);
               marker > 0 && Classify(line.substr(0, LineLength(line))) == MarkedLine::kComment) {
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
    if (separator_ == ' ' && IsPadding(rest_[at])) break;
    if (!IsPartOfNumber(rest_[at]) && CommentFollows(start, at)) break;
  }
  std::string_view field = absl::StripTrailingAsciiWhitespace(rest_.substr(start, at - start));
  if (closed > start && closed == start + field.size() - 1)
    field = absl::StripAsciiWhitespace(field.substr(1, field.size() - 2));
  record.fields.push_back(field);
  return at;
}

bool Records::Next(Record& record) {
  if (!SkipToRecord()) return false;
  const std::string_view line = rest_.substr(SkipPadding(0));
  record.marked.reset();
  if (MarkerLength(line) > 0) record.marked = Classify(line.substr(0, LineLength(line)));
  Split(record);
  return true;
}

void Records::Split(Record& record) {
  record.line = line_;
  record.fields.clear();
  record.starts_with_quote = record.has_open_quote = false;
  std::size_t at = SkipPadding(0);
  while (true) {
    const std::size_t field = at;
    at = SkipPadding(TakeField(field, record));
    if (at == rest_.size() || EndsLine(rest_[at])) break;
    if (rest_[at] != separator_ && CommentFollows(field, at)) {
      ++comments_;
      break;
    }
    if (separator_ != ' ') at = SkipPadding(at + 1);
  }
  record.text = rest_.substr(0, at);
  PassLine(at + LineLength(rest_.substr(at)));
}

}  // namespace tensoryard::formats
