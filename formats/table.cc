#include "formats/table.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <deque>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "engine/core/status.h"
#include "formats/cells.h"
#include "formats/dialect.h"
#include "formats/table_layout.h"

namespace tensoryard::formats {
namespace {

constexpr double kLargestExactInteger = 0x1p53;

class BodyReader {
 public:
  BodyReader(TableLayout layout, char decimal, const ReadOptions& options)
      : layout_(std::move(layout)),
        decimal_(decimal),
        options_(options),
        records_(layout_.body),
        row_(layout_.width) {}

  absl::StatusOr<InputArray> Read() {
    TY_RETURN_IF_ERROR(ReadRows());
    const auto columns = std::ssize(layout_.columns);
    const std::int64_t rows = std::ssize(reals_) / columns;
    if (rows == 0) return InvalidArgument("there are no numbers in it");
    const Shape shape = columns == 1 ? Shape{rows} : Shape{rows, columns};
    std::vector<std::string> notes = Notes();
    absl::StatusOr<InputArray> array = is_float64() ? AsFloat64(shape) : ReadAgainExactly(shape);
    if (array.ok()) array->notes = std::move(notes);
    return array;
  }

 private:
  bool is_float64() const {
    return widest_ == Number::Kind::kReal ||
           (widest_ == Number::Kind::kInteger && !has_large_integer_);
  }

  InputArray AsFloat64(const Shape& shape) {
    return {.type = {DType::kFloat64, shape},
            .fill = [reals = std::make_shared<std::deque<double>>(std::move(reals_))](
                        std::int64_t offset, std::span<std::byte> to) {
              std::copy_n(reals->begin() + (offset / 8), to.size() / 8,
                          reinterpret_cast<double*>(to.data()));
              return absl::OkStatus();
            }};
  }

  absl::StatusOr<InputArray> ReadAgainExactly(const Shape& shape) {
    records_ = layout_.body;
    keeps_numbers_ = true;
    TY_RETURN_IF_ERROR(ReadRows());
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
      const auto [stop, error] = std::from_chars(at, end, row_[column]);
      if (error != std::errc()) return false;
      if (widest_ < Number::Kind::kReal &&
          !std::all_of(at + (*at == '-' ? 1 : 0), stop, absl::ascii_isdigit))
        return false;
      if (widest_ < Number::Kind::kReal && std::abs(row_[column]) >= kLargestExactInteger)
        return false;
      at = stop;
      skip_padding();
      if (separator == ' ' && at == stop && column + 1 < row_.size()) return false;
    }
    if (at != end && *at != '\n' && *at != '\r') return false;
    widest_ = std::max(widest_, Number::Kind::kInteger);
    for (const std::size_t column : layout_.columns) reals_.push_back(row_[column]);
    records_.PassLine(at - start);
    return true;
  }

  absl::Status ReadRecord(const Record& record) {
    const std::vector<std::string_view>& fields = record.fields;
    if (record.has_open_quote)
      return InvalidArgument("line %d: a quote is never closed", record.line);
    const auto is_filled = [](std::string_view field) { return !field.empty(); };
    const std::size_t filled =
        fields.rend() - std::find_if(fields.rbegin(), fields.rend(), is_filled);
    if (filled == 0 && fields.size() > 1 && !(options_.gaps && fields.size() >= layout_.width)) {
      ++empty_rows_;
      return absl::OkStatus();
    }
    if (filled > layout_.width || fields.size() < layout_.width) {
      return InvalidArgument(
          "line %d, column %d: %s has %d columns, and the table has %d; --separator and "
          "--skip-lines say where the table is",
          record.line, std::min(filled, layout_.width) + 1, Quoted(record.text), filled,
          layout_.width);
    }
    for (std::size_t column = 0; column < layout_.margin; ++column) {
      if (is_filled(fields[column]))
        return Unreadable(record, column,
                          "is in a column that is otherwise empty; pick columns with --columns");
    }
    for (const std::size_t column : layout_.columns) {
      TY_ASSIGN_OR_RETURN(const Number number, ReadField(record, column));
      widest_ = std::max(widest_, number.kind);
      has_large_integer_ |= std::abs(number.value.real) >= kLargestExactInteger;
      keeps_numbers_ ? numbers_.push_back(number) : reals_.push_back(number.value.real);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Number> ReadField(const Record& record, std::size_t column) {
    const std::string_view cell = record.fields[column];
    if (const std::optional<Number> number = ReadCell(cell, decimal_)) return *number;
    if (IsGap(cell) || StartsWithSpreadsheetError(cell)) {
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
    count("skipped", records_.comments(), "comment");
    count("skipped", records_.blanks() + empty_rows_, "blank row");
    count("filled", gaps_, "gap");
    if (decimal_ == ',' && !options_.decimal) notes.emplace_back("read commas as decimal marks");
    return notes;
  }

  const TableLayout layout_;
  const char decimal_;
  const ReadOptions& options_;
  Records records_;
  std::vector<double> row_;
  // It grows without copying.
  std::deque<double> reals_;
  Number::Kind widest_ = Number::Kind::kBool;
  bool has_large_integer_ = false;
  bool keeps_numbers_ = false;
  std::vector<Number> numbers_;
  std::int64_t empty_rows_ = 0;
  std::int64_t gaps_ = 0;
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
