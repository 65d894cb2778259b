#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace tensoryard::formats {

struct Record {
  std::int64_t line = 0;  // Where it starts, from 1.
  std::string_view text;
  // Without their quotes and the spaces around them. A doubled quote stays doubled.
  std::vector<std::string_view> fields;
  bool starts_with_quote = false;
  bool has_open_quote = false;
};

// Splits delimited text into records, skipping empty lines and comments. A copy reads on from the
// same place.
class Records {
 public:
  // Leaves each line whole.
  static constexpr char kNoSeparator = '\n';

  // A space stands for any run of spaces and tabs.
  Records(std::string_view text, char separator) : rest_(text), separator_(separator) {}

  bool Next(Record& record);
  void SkipLines(std::int64_t count);

  // For a caller that reads the next line itself, and found it to end after `length` bytes.
  void PassLine(std::size_t length);
  std::string_view rest() const { return rest_; }

  char separator() const { return separator_; }
  bool IsPadding(char c) const { return (c == ' ' || c == '\t') && (c != separator_ || c == ' '); }

  std::int64_t comments() const { return comments_; }
  std::int64_t blanks() const { return blanks_; }
  // Without its marker.
  std::string_view last_comment() const { return last_comment_; }

 private:
  bool SkipToRecord();
  std::size_t SkipPadding(std::size_t at) const;
  // Adds the field that starts at `at`, and gives where it ends.
  std::size_t TakeField(std::size_t at, Record& record);

  std::string_view rest_;
  char separator_;
  std::int64_t line_ = 1;
  std::int64_t comments_ = 0;
  std::int64_t blanks_ = 0;
  std::string_view last_comment_;
};

}  // namespace tensoryard::formats
