#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace tensoryard::formats {

// What a line that starts with a comment's marker, such as "#b,1,2", is taken for.
enum class MarkedLine : std::uint8_t { kComment, kRow, kDoubtful };

// One row of delimited text, split into fields.
struct Record {
  std::int64_t line = 0;  // The line that it starts on, counted from 1.
  std::string_view text;
  // The fields, without their quotes and the spaces around them. A doubled quote stays doubled.
  std::vector<std::string_view> fields;
  bool starts_with_quote = false;
  bool has_open_quote = false;
  // Set if the line starts with a comment's marker.
  std::optional<MarkedLine> marked;

  // The number of fields up to the last that is not empty.
  std::size_t filled() const;
};

// The form of a table's rows, which tells a row that starts with a comment's marker from a comment.
struct RowPattern {
  // Which columns hold text. Its size is the table's width.
  std::vector<bool> is_text;
  bool reads_first_column = true;
};

// Splits delimited text into records, skipping empty lines and comments. A copy reads on from the
// same place.
class Records {
 public:
  // A separator that leaves each line whole.
  static constexpr char kNoSeparator = '\n';

  // A space as the separator stands for any run of spaces and tabs. Each of `markers` starts a
  // comment wherever one can start. Without `markers`, #, %, ! and // do, unless the line could be
  // a row.
  Records(std::string_view text, char separator, std::optional<std::string_view> markers = {})
      : rest_(text), separator_(separator), markers_(markers) {}

  // Returns a reader of other text that follows the same rules.
  Records Over(std::string_view text) const;
  // From here on, a line that fits the pattern is a record even if it starts with a marker.
  void Expect(RowPattern pattern) { pattern_ = std::move(pattern); }

  bool Next(Record& record);
  // Skips empty lines and comments. Returns false if nothing else is left.
  bool SkipToRecord();
  void SkipLines(std::int64_t count);

  // Skips the next line, for a caller that has read it itself and found it `length` bytes long.
  void PassLine(std::size_t length);
  std::string_view rest() const { return rest_; }

  char separator() const { return separator_; }
  bool IsPadding(char c) const { return (c == ' ' || c == '\t') && (c != separator_ || c == ' '); }

  std::int64_t comments() const { return comments_; }
  std::int64_t blanks() const { return blanks_; }
  // The last comment that was skipped, without its marker.
  std::string_view last_comment() const { return last_comment_; }

 private:
  // Returns zero unless the text starts with a marker.
  std::size_t MarkerLength(std::string_view text) const;
  MarkedLine Classify(std::string_view line) const;
  // Whether a comment starts at `at` and ends the line, after a field that began at `field`.
  bool CommentFollows(std::size_t field, std::size_t at) const;
  std::size_t SkipPadding(std::size_t at) const;
  // Adds the field that starts at `at`, and gives where it ends.
  std::size_t TakeField(std::size_t at, Record& record);
  // Consumes the record that `rest_` starts with.
  void Split(Record& record);

  std::string_view rest_;
  char separator_;
  std::optional<std::string_view> markers_;
  RowPattern pattern_;
  std::int64_t line_ = 1;
  std::int64_t comments_ = 0;
  std::int64_t blanks_ = 0;
  std::string_view last_comment_;
};

}  // namespace tensoryard::formats
