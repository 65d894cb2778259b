#include "formats/table.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <deque>
#include <future>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "engine/core/status.h"
#include "formats/cells.h"
#include "formats/dialect.h"
#include "formats/table_layout.h"

namespace tensoryard::formats {
namespace {

constexpr double kLargestExactInteger = 0x1p53;

// Of up to nine digits or so, which a double holds exactly.
std::from_chars_result ReadInteger(const char* text, const char* end, double& value) {
  std::int32_t integer = 0;
  const std::from_chars_result result = std::from_chars(text, end, integer);
  value = integer == 0 && text != end && *text == '-' ? -0.0 : integer;
  return result;
}

// Where the text has nothing left but separators and white space.
const char* TrailingSeparators(const Records& records) {
  const std::string_view text = records.rest();
  const std::size_t last =
      text.find_last_not_of(std::string{records.separator(), ' ', '\t', '\r', '\n'});
  return text.data() + (last == std::string_view::npos ? 0 : last + 1);
}

class alignas(64) BodyReader {
 public:
  BodyReader(TableLayout layout, char decimal, const ReadOptions& options)
      : layout_(std::move(layout)),
        decimal_(decimal),
        options_(options),
        records_(layout_.body),
        row_(layout_.width),
        only_separators_(TrailingSeparators(layout_.body)) {}

  absl::StatusOr<InputArray> Read() {
    if (!ReadInParts()) TY_RETURN_IF_ERROR(ReadRows());
    const auto columns = std::ssize(layout_.columns);
    std::int64_t rows = 0;
    for (const auto& part : reals_) rows += std::ssize(part) / columns;
    if (rows == 0) return InvalidArgument("there are no numbers in it");
    const Shape shape = columns == 1 ? Shape{rows} : Shape{rows, columns};
    std::vector<std::string> notes = Notes();
    absl::StatusOr<InputArray> array = is_float64() ? AsFloat64(shape) : ReadAgainExactly(shape);
    if (!array.ok()) return array;
    array->is_table = true;
    array->notes = std::move(notes);
    return array;
  }

 private:
  // In parts, each of which grows without copying.
  using Reals = std::vector<std::deque<double>>;

  bool is_float64() const {
    return widest_ == Number::Kind::kReal ||
           (widest_ == Number::Kind::kInteger && !has_large_integer_);
  }

  InputArray AsFloat64(const Shape& shape) {
    auto fill = [parts = std::make_shared<Reals>(std::move(reals_))](std::int64_t offset,
                                                                     std::span<std::byte> to) {
      auto* next = reinterpret_cast<double*>(to.data());
      std::int64_t first = offset / 8;
      std::int64_t wanted = std::ssize(to) / 8;
      for (const std::deque<double>& part : *parts) {
        const std::int64_t count = std::clamp<std::int64_t>(std::ssize(part) - first, 0, wanted);
        if (count > 0) next = std::copy_n(part.begin() + first, count, next);
        wanted -= count;
        first = std::max<std::int64_t>(first - std::ssize(part), 0);
      }
      return absl::OkStatus();
    };
    return {.type = {DType::kFloat64, shape}, .fill = std::move(fill)};
  }

  // A long body, on several cores. False if it has quotes, which may hide line ends, or an error,
  // whose line only a reading from the start can tell.
  bool ReadInParts() {
    std::string_view rest = records_.rest();
    const std::size_t count =
        std::min<std::size_t>({rest.size() / kMiB, std::thread::hardware_concurrency(), 16});
    if (count < 2 || absl::StrContains(rest, '"')) return false;
    std::vector<BodyReader> parts(count, *this);
    std::vector<std::future<absl::Status>> outcomes;
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t length =
          std::min(rest.find('\n', rest.size() / (count - i)), rest.size() - 1) + 1;
      parts[i].records_ = records_.Over(rest.substr(0, length));
      rest.remove_prefix(std::min(length, rest.size()));
      outcomes.push_back(std::async(std::launch::async, &BodyReader::ReadRows, &parts[i]));
    }
    if (!std::ranges::all_of(outcomes, [](auto& outcome) { return outcome.get().ok(); }))
      return false;
    for (BodyReader& part : parts) {
      reals_.push_back(std::move(part.reals_[0]));
      widest_ = std::max(widest_, part.widest_);
      has_large_integer_ |= part.has_large_integer_;
      comments_ += part.records_.comments();
      empty_rows_ += part.empty_rows_ + part.records_.blanks();
      gaps_ += part.gaps_;
      marked_rows_ += part.marked_rows_;
    }
    return true;
  }

  absl::StatusOr<InputArray> ReadAgainExactly(const Shape& shape) {
    records_ = layout_.body;
    keeps_numbers_ = true;
    TY_RETURN_IF_ERROR(ReadRows());
    if (!has_sure_complex_ && !(options_.dtype && IsComplex(*options_.dtype)))
      TY_RETURN_IF_ERROR(doubtful_pair_);
    TY_ASSIGN_OR_RETURN(HostArray array, ToArray(numbers_, {CommonDType(numbers_), shape}));
    return InMemory(std::move(array));
  }

  absl::Status ReadRows() {
    const bool is_plain = decimal_ == '.' && layout_.margin == 0 && !keeps_numbers_;
    for (Record record; !records_.rest().empty();) {
      if (is_plain && ReadPlainLine()) continue;
      if (records_.Next(record)) TY_RETURN_IF_ERROR(ReadRecord(record));
    }
    return absl::OkStatus();
  }

  // The usual line, of bare numbers, without splitting it first. False for any other.
  bool ReadPlainLine() {
    const char* const start = records_.rest().data();
    const char* const end = start + records_.rest().size();
    const char separator = records_.separator();
    const char* at = start;
    const auto skip_padding = [&] {
      while (at != end && records_.IsPadding(*at)) ++at;
    };
    for (std::size_t column = 0; column < row_.size(); ++column) {
      if (column > 0 && separator != ' ') {
        if (at == end || *at != separator) return false;
        ++at;
      }
      skip_padding();
      const auto [stop, error] = widest_ < Number::Kind::kReal
                                     ? ReadInteger(at, end, row_[column])
                                     : std::from_chars(at, end, row_[column]);
      if (error != std::errc()) return false;
      at = stop;
      skip_padding();
      if (separator == ' ' && at == stop && column + 1 < row_.size()) return false;
    }
    if (at != end && *at != '\n' && *at != '\r') return false;
    widest_ = std::max(widest_, Number::Kind::kInteger);
    for (const std::size_t column : layout_.columns) reals_[0].push_back(row_[column]);
    records_.PassLine(at - start);
    return true;
  }

  // For a line that has only separators. pandas writes a row of NaN so, but a spreadsheet also pads
  // its end with such lines, which shows if they differ from what pandas would have written.
  bool IsRowOfGaps(const Record& record) const {
    const std::size_t cells = record.fields.size();
    if (options_.skips_empty_rows || cells < layout_.width) return false;
    return record.text.data() < only_separators_ ||
           (cells == layout_.width && layout_.margin == 0 && !layout_.has_index);
  }

  // Whether the record that was just read is the last, and is labelled as a summary of the rest.
  bool IsRowOfTotals(const Record& record) const {
    constexpr auto kLabels = std::to_array<std::string_view>(
        {"total", "totals", "grand total", "sum", "all", "mean", "average"});
    const std::string_view label = absl::StripSuffix(record.fields[layout_.margin], ":");
    const auto matches = [&](std::string_view word) { return absl::EqualsIgnoreCase(label, word); };
    if (options_.skip_footer || std::ranges::none_of(kLabels, matches)) return false;
    Records after = records_;
    return !after.SkipToRecord() || after.rest().data() >= only_separators_;
  }

  absl::Status ReadRecord(const Record& record) {
    const std::vector<std::string_view>& fields = record.fields;
    if (record.has_open_quote)
      return InvalidArgument("line %d: a quote is never closed", record.line);
    if (record.marked == MarkedLine::kDoubtful) return CommentOrRow(record);
    marked_rows_ += record.marked && !IsGap(fields[0]) ? 1 : 0;
    const std::size_t filled = record.filled();
    if (filled == 0 && (fields.size() > 1 || options_.skips_empty_rows)) {
      if (!IsRowOfGaps(record)) {
        ++empty_rows_;
        return absl::OkStatus();
      }
      if (!options_.gaps) {
        return InvalidArgument(
            "line %d, column 1: every cell of %s is a gap; pass --gaps nan, or a number, to fill "
            "gaps, or --skip-empty-rows",
            record.line, Quoted(record.text));
      }
    }
    if (filled > layout_.width || fields.size() < layout_.width) {
      return InvalidArgument(
          "line %d, column %d: %s has %d columns, and the table has %d; --separator, "
          "--skip-lines and --skip-footer say where the table is",
          record.line, std::min(filled, layout_.width) + 1, Quoted(record.text), filled,
          layout_.width);
    }
    if (IsRowOfTotals(record)) {
      return Unreadable(record, layout_.margin,
                        "could label a summary of the rows above; pass --skip-footer 1 to leave it "
                        "out, or --skip-footer 0");
    }
    for (std::size_t column = 0; column < layout_.margin; ++column) {
      if (!fields[column].empty())
        return Unreadable(record, column,
                          "is in a column that is otherwise empty; pick columns with --columns");
    }
    for (const std::size_t column : layout_.columns) {
      TY_ASSIGN_OR_RETURN(const Number number, ReadField(record, column));
      if (keeps_numbers_ && number.kind == Number::Kind::kComplex) NoteComplex(record, column);
      widest_ = std::max(widest_, number.kind);
      has_large_integer_ |= std::abs(number.value.real) >= kLargestExactInteger;
      keeps_numbers_ ? numbers_.push_back(number) : reals_[0].push_back(number.value.real);
    }
    return absl::OkStatus();
  }

  // Accountants write a negative amount in brackets, so "(1,234.50)" need not be a complex pair.
  void NoteComplex(const Record& record, std::size_t column) {
    const std::string_view cell = record.fields[column];
    const std::optional<Number> inside =
        ReadCell(absl::StripSuffix(absl::StripPrefix(cell, "("), ")"), decimal_);
    if (!inside || inside->kind == Number::Kind::kComplex) {
      has_sure_complex_ = true;
    } else if (doubtful_pair_.ok()) {
      doubtful_pair_ = Unreadable(record, column,
                                  "could be a negative amount or a complex number; save amounts "
                                  "with a minus sign, or pass --dtype complex128");
    }
  }

  absl::StatusOr<Number> ReadField(const Record& record, std::size_t column) {
    const std::string_view cell = record.fields[column];
    if (const std::optional<Number> number = ReadCell(cell, decimal_)) return *number;
    if (IsGap(cell)) {
      ++gaps_;
      if (options_.gaps) return Number{.kind = Number::Kind::kReal, .value = {*options_.gaps, 0}};
      return Unreadable(record, column, "is a gap; pass --gaps nan, or a number, to fill gaps");
    }
    if (IsNumber(cell)) {
      return Unreadable(
          record, column,
          absl::StrFormat("is not a number where '%c' starts the decimals; see --decimal",
                          decimal_));
    }
    return Unreadable(
        record, column,
        "is not a number; --columns picks the columns to read, and --skip-lines the rows");
  }

  absl::Status Unreadable(const Record& record, std::size_t column, std::string_view why) const {
    const std::string name =
        column < layout_.names.size() ? absl::StrCat(" (", Quoted(layout_.names[column]), ")") : "";
    return InvalidArgument("line %d, column %d%s: %s %s", record.line, column + 1, name,
                           Quoted(record.fields[column]), why);
  }

  std::vector<std::string> Notes() const {
    std::vector<std::string> notes = layout_.notes;
    const auto count = [&](std::string_view verb, std::int64_t number, std::string_view noun) {
      if (number > 0)
        notes.push_back(absl::StrFormat("%s %d %s%s", verb, number, noun, number > 1 ? "s" : ""));
    };
    count("skipped", records_.comments() + comments_, "comment");
    count("skipped", records_.blanks() + empty_rows_, "blank row");
    count("filled", gaps_, "gap");
    if (marked_rows_ > 0) {
      notes.push_back(absl::StrFormat(
          "kept rows that start like comments (%d); --comments skips them", marked_rows_));
    }
    if (decimal_ == ',' && !options_.decimal) notes.emplace_back("read commas as decimal marks");
    return notes;
  }

  const TableLayout layout_;
  const char decimal_;
  const ReadOptions& options_;
  Records records_;
  std::vector<double> row_;
  const char* const only_separators_;
  Reals reals_{1};
  Number::Kind widest_ = Number::Kind::kBool;
  bool has_large_integer_ = false;
  bool keeps_numbers_ = false;
  std::vector<Number> numbers_;
  bool has_sure_complex_ = false;
  absl::Status doubtful_pair_;
  std::int64_t comments_ = 0;
  std::int64_t empty_rows_ = 0;
  std::int64_t gaps_ = 0;
  std::int64_t marked_rows_ = 0;
};

}  // namespace

absl::StatusOr<InputArray> ReadTable(std::string_view text, const ReadOptions& options) {
  TY_ASSIGN_OR_RETURN(TableLayout layout, FindLayout(SplitTable(text, options), options));
  TY_ASSIGN_OR_RETURN(const char decimal, FindDecimalMark(layout.body, layout.columns, options));
  return BodyReader(std::move(layout), decimal, options).Read();
}

absl::Status WriteTable(const OutputArray& array, char separator, OutputFile& file) {
  const std::int64_t columns = array.type.rank() == 2 ? array.type.shape[1] : 1;
  const auto append = [&](const void* element, std::int64_t index, std::string& text) {
    text += FormatExactly(array.type.dtype, element);
    text += (index + 1) % columns == 0 ? '\n' : separator;
  };
  return SendAsText(array, false, append, [&](auto text) { return file.Write(text); });
}

}  // namespace tensoryard::formats
