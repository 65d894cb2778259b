#include "formats/table_layout.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "engine/core/status.h"
#include "formats/cells.h"
#include "formats/column_choice.h"
#include "formats/dialect.h"
#include "formats/first_row.h"
#include "formats/table_sample.h"

namespace tensoryard::formats {
namespace {

class LayoutFinder {
 public:
  LayoutFinder(const Records& records, const ReadOptions& options)
      : options_(options), rows_(SampleRows(records)), layout_{.body = records} {}

  absl::StatusOr<TableLayout> Find() {
    MeasureColumns();
    if (layout_.width == 0) {
      return NoNumbers();
    }
    TY_RETURN_IF_ERROR(CheckNotScaled());
    TY_RETURN_IF_ERROR(FindStart());
    if (start_ == rows_.size()) return InvalidArgument("there are no numbers below its header");
    layout_.body = rows_[start_].before;
    ReadNames();
    TY_RETURN_IF_ERROR(CheckCommasSeparate());
    TY_ASSIGN_OR_RETURN(layout_.columns,
                        ChooseColumns(options_.columns, layout_.names, layout_.width));
    if (options_.columns.empty()) TY_RETURN_IF_ERROR(TakeAllButLabels());
    TY_RETURN_IF_ERROR(PlaceBody());
    for (std::size_t i = 0; i < start_; ++i) {
      if (start_ > 4 && i > 0 && i + 1 < start_) continue;
      layout_.notes.push_back(absl::StrFormat("skipped line %d, %s: %s", rows_[i].record.line,
                                              i == 0 && start_ > 4 ? "and the text below it"
                                              : i + 1 == start_ && has_header_ ? "a header"
                                                                               : "a title",
                                              Quoted(rows_[i].record.text)));
    }
    return std::move(layout_);
  }

 private:
  std::span<const SampledRow> body() const { return std::span(rows_).subspan(start_); }

  absl::Status NoNumbers() const {
    if (rows_.size() == kSampledRecords) {
      return InvalidArgument(
          "there are no numbers in its first rows; if they come later, pass --skip-lines");
    }
    Records all = layout_.body;
    for (Record record; all.Next(record);) continue;
    return InvalidArgument(
        "there are no numbers in it%s",
        all.comments() > 0 ? "; if its comments are rows, pass --comments none" : "");
  }

  // MATLAB prints a common factor, such as "1.0e+03 *", above a matrix.
  absl::Status CheckNotScaled() const {
    for (const SampledRow& row : rows_) {
      const std::string_view text = absl::StripAsciiWhitespace(row.record.text);
      if (!text.starts_with("1.0e") || !text.ends_with(" *") || row.width() > 2) continue;
      return InvalidArgument("line %d: %s scales the numbers below it; save them with writematrix",
                             row.record.line, Quoted(row.record.text));
    }
    return absl::OkStatus();
  }

  // The width that most rows with numbers have, and which of their columns mostly hold numbers.
  void MeasureColumns() {
    std::map<std::size_t, int> votes;
    for (const SampledRow& row : rows_) votes[row.width()] += row.has(CellKind::kNumber) ? 1 : 0;
    int most = 1;
    for (const auto& [width, count] : votes) {
      if (count >= most) std::tie(layout_.width, most) = std::pair(width, count);
    }
    std::vector<int> leads(layout_.width);
    for (const SampledRow& row : rows_) {
      if (row.width() != layout_.width || !row.has(CellKind::kNumber)) continue;
      for (std::size_t c = 0; c < row.width(); ++c)
        leads[c] +=
            (row.kinds[c] == CellKind::kNumber ? 1 : 0) - (row.kinds[c] == CellKind::kText ? 1 : 0);
    }
    for (const int lead : leads) is_text_.push_back(lead < 0);
    // A last column that is mostly gaps is still a column.
    const std::size_t usual = layout_.width;
    for (const SampledRow& typical : rows_) {
      if (typical.width() != usual || !typical.has(CellKind::kNumber)) continue;
      for (const SampledRow& row : rows_) {
        if (row.width() <= typical.record.fields.size())
          layout_.width = std::max(layout_.width, row.width());
      }
      break;
    }
    is_text_.resize(layout_.width);
  }

  bool IsFullOfNumbers(const SampledRow& row) const {
    for (std::size_t c = 0; c < layout_.width; ++c) {
      if (!is_text_[c] && row.kind(c) == CellKind::kText) return false;
    }
    return row.has(CellKind::kNumber) &&
           (row.width() == layout_.width || !row.has(CellKind::kText));
  }

  // Whether it has a cell for each column, and text only where the other rows have text.
  bool CouldBeRow(const SampledRow& row) const {
    if (row.record.fields.size() < layout_.width || row.width() > layout_.width) return false;
    for (std::size_t c = 0; c < row.width(); ++c) {
      if (!is_text_[c] && row.kind(c) == CellKind::kText) return false;
    }
    return true;
  }

  // Whether the line above `start_` is wide enough to be the header.
  bool IsHeaded() const {
    return start_ > 0 && rows_[start_ - 1].width() >= std::max<std::size_t>(layout_.width - 1, 2);
  }

  // Whether the row at `start_` could be a header too, although it is below what looks like one.
  bool MayBeLastHeader() const {
    if (body().size() < 2) return false;
    const SampledRow& above = rows_[start_ - 1];
    // The line above may be a title that has a word for each column of numbers.
    if (above.width() < layout_.width) {
      return layout_.body.separator() == ' ' && !above.record.starts_with_quote && is_text_[0] &&
             StandsOutAsHeader(body(), is_text_, 0);
    }
    // pandas writes each level of its columns' names on a line, with nothing above the labels.
    const auto lacks_label = [](const SampledRow& row) { return row.kind(0) == CellKind::kEmpty; };
    return lacks_label(above) && lacks_label(body()[0]) &&
           std::ranges::none_of(body().subspan(1), lacks_label);
  }

  // Whether a line of text below the header is a row that lacks numbers, and not its units.
  bool IsRowOfText(const SampledRow& row, const SampledRow& header) const {
    const auto is_bound = [](std::string_view cell) {
      return (cell.starts_with('<') || cell.starts_with('>')) && IsNumber(cell.substr(1));
    };
    return std::ranges::any_of(row.record.fields, is_bound) ||
           (is_text_[0] && header.kind(0) == CellKind::kEmpty && row.kind(0) == CellKind::kText);
  }

  absl::Status FindStart() {
    const auto full =
        std::ranges::find_if(rows_, [&](const auto& row) { return IsFullOfNumbers(row); });
    const auto numbered =
        std::ranges::find_if(rows_, [](const auto& row) { return row.has(CellKind::kNumber); });
    const std::size_t end = (full == rows_.end() ? numbered : full) - rows_.begin();
    for (std::size_t i = 0; i < end; ++i) {
      const SampledRow& row = rows_[i];
      if (CouldBeRow(row)) continue;
      // Below a header, a line with a cell for each column is a row, even if it is a damaged one.
      const bool is_headed_row = IsHeaded() && row.record.fields.size() >= layout_.width &&
                                 rows_[start_ - 1].width() == layout_.width;
      if (is_headed_row && IsRowOfText(row, rows_[start_ - 1])) break;
      const bool is_title_with_numbers =
          i == start_ && row.has(CellKind::kText) && row.width() != layout_.width && !is_headed_row;
      if (!row.has(CellKind::kNumber) || is_title_with_numbers) start_ = i + 1;
    }
    const bool names_columns = std::ranges::any_of(options_.columns, [](const std::string& choice) {
      return choice.find_first_not_of("0123456789-") != std::string::npos;
    });
    if (options_.header == false || (IsHeaded() && !MayBeLastHeader())) return absl::OkStatus();
    if (options_.header == true || (names_columns && rows_[start_].has(CellKind::kText))) {
      // Unless it is the line of text that has been skipped already.
      if (start_ == 0 || layout_.width > 1) ++start_;
      return absl::OkStatus();
    }
    return IsHeaded() ? HeaderOrRow(rows_[start_]) : TellHeaderFromNumbers();
  }

  // For a first row that has numbers in it, and may yet be a header.
  absl::Status TellHeaderFromNumbers() {
    if (body().size() < 2) return absl::OkStatus();
    const SampledRow& first = rows_[start_];
    const bool is_only_label = first.has(CellKind::kText) && !first.has(CellKind::kNumber);
    if (first.width() != layout_.width && !is_only_label) return absl::OkStatus();
    const bool has_corner =
        first.kind(0) == CellKind::kEmpty && body()[1].kind(0) != CellKind::kEmpty;
    if (has_corner &&
        (is_text_[0] || NumbersItsColumns(first, 1) || NumbersItsRows(body().subspan(1)))) {
      ++start_;
      return absl::OkStatus();
    }
    // Empty columns at the left say nothing about the first row, and nor does an empty corner.
    std::size_t left = has_corner ? 1 : 0;
    while (!has_corner && left + 1 < layout_.width && IsEmptyColumn(left)) ++left;
    const bool is_doubtful = (has_corner && !options_.gaps) || is_only_label ||
                             (!IsFullOfNumbers(first) && first.has(CellKind::kText)) ||
                             StandsOutAsHeader(body(), is_text_, left);
    return is_doubtful ? HeaderOrRow(first) : absl::OkStatus();
  }

  absl::Status HeaderOrRow(const SampledRow& first) const {
    return InvalidArgument(
        "line %d, column %d: %s could be a header or a row of numbers; pass --header or "
        "--no-header",
        first.record.line, FirstOddColumn(first) + 1, Quoted(first.record.text));
  }

  bool IsEmptyColumn(std::size_t column) const {
    return std::ranges::all_of(body(),
                               [&](auto& row) { return row.kind(column) == CellKind::kEmpty; });
  }

  std::size_t FirstOddColumn(const SampledRow& row) const {
    for (std::size_t c = 0; c < layout_.width; ++c) {
      if (!is_text_[c] && row.kind(c) != CellKind::kNumber) return c;
    }
    return 0;
  }

  // R's write.table, and pandas when it prints, put nothing above the labels. This says whether
  // `row` is such a header.
  RowNames LacksCorner(const SampledRow& row) const {
    if (row.width() + 1 != layout_.width || row.record.fields.size() >= layout_.width)
      return RowNames::kNo;
    const Record& first = rows_[start_].record;
    if (is_text_[0] || (first.starts_with_quote && !first.text.ends_with('"')))
      return RowNames::kYes;
    const RowNames found = FirstColumnNamesRows(body(), layout_.body.separator());
    const bool reads_as_title = row.record.text.ends_with(':') || row.has(CellKind::kNumber) ||
                                !row.has(CellKind::kText) ||
                                rows_[start_ - 1].record.line + 1 < first.line;
    return found == RowNames::kPerhaps && reads_as_title ? RowNames::kNo : found;
  }

  void ReadNames() {
    const std::size_t width = layout_.width;
    // Of two headers, the second has the units.
    for (std::size_t above = 1; above <= std::min<std::size_t>(start_, 2); ++above) {
      const SampledRow& row = rows_[start_ - above];
      // pandas prints the name of its index on a line of its own, below the header.
      if (above == 1 && width > 2 && row.record.fields.size() == 1) continue;
      const RowNames corner = LacksCorner(row);
      if (corner == RowNames::kPerhaps && options_.columns.empty()) {
        if (!has_header_) doubtful_header_ = &row.record;
        break;
      }
      const bool lacks_corner =
          corner != RowNames::kNo && (!has_header_ || layout_.names[0].empty());
      if (row.width() != width && !lacks_corner) break;
      layout_.names.assign(lacks_corner ? 1 : 0, "");
      for (std::size_t c = 0; c < row.width(); ++c)
        layout_.names.push_back(absl::StrReplaceAll(row.cell(c), {{"\"\"", "\""}}));
      has_header_ = true;
      if (width == 1) break;
    }
    if (has_header_ || options_.columns.empty()) return;
    // As numpy.savetxt writes them.
    Records through = layout_.body;
    Record record;
    through.Next(record);
    if (Records(through.last_comment(), through.separator()).Next(record) &&
        record.fields.size() == width) {
      layout_.names.assign(record.fields.begin(), record.fields.end());
    }
  }

  // "1,5" is two numbers, unless something about the file says that it may be one.
  absl::Status CheckCommasSeparate() const {
    if (layout_.body.separator() != ',' || options_.separator || layout_.width != 2 || has_header_)
      return absl::OkStatus();
    const auto could_be_one = [](const SampledRow& row) {
      return IsNumber(row.record.text) && ReadCell(row.record.text, ',');
    };
    if (!std::ranges::all_of(body(), could_be_one)) return absl::OkStatus();
    const auto odd = std::ranges::find_if(body(), [&](const SampledRow& row) {
      return start_ > 0 || row.width() == 1 || row.cell(0) == "-0" ||
             (row.cell(1).size() > 1 && row.cell(1)[0] == '0');
    });
    if (odd == body().end()) return absl::OkStatus();
    return InvalidArgument(
        "line %d, column 1: its commas could start decimals or separate columns; pass --decimal , "
        "or --separator ,",
        odd->record.line);
  }

  // Whether every row has quotes around its first cell, which needs none, and around no other.
  bool QuotesOnlyFirstColumn() const {
    return layout_.width > 1 && std::ranges::all_of(body(), [](const SampledRow& row) {
             return row.record.starts_with_quote && std::ranges::count(row.record.text, '"') == 2 &&
                    row.cell(0).find_first_of(", ") == std::string_view::npos;
           });
  }

  absl::Status TakeAllButLabels() {
    if (doubtful_header_ != nullptr) {
      return InvalidArgument(
          "line %d, column 1: %s could be a title, or a header above rows that start with their "
          "names; pass --skip-lines %d or --columns 2-",
          doubtful_header_->line, Quoted(doubtful_header_->text), rows_[start_].record.line - 1);
    }
    if (!has_header_ && !is_text_[0] && QuotesOnlyFirstColumn()) {
      return InvalidArgument(
          "line %d, column 1: %s is in quotes, so it could name its row; pass --columns 2- or "
          "--columns 1-",
          rows_[start_].record.line, Quoted(rows_[start_].cell(0)));
    }
    const auto is_unnamed = [&](std::size_t c) {
      return layout_.names[c].empty() || layout_.names[c].starts_with("Unnamed: ");
    };
    std::size_t first = 0;
    while (first + 1 < layout_.width && (!has_header_ || is_unnamed(first)) && body().size() > 1 &&
           IsEmptyColumn(first)) {
      layout_.margin = ++first;
    }
    // A column of text holds labels unless it has a name. --header only says that the first row is
    // no data, so the labels that were found without it stay labels.
    const auto holds_labels = [&](std::size_t c) {
      const bool is_first_text = is_text_[c] && c == layout_.margin;
      return has_header_ ? is_unnamed(c) || (is_first_text && options_.header == true)
                         : is_first_text;
    };
    for (; first + 1 < layout_.width && holds_labels(first); ++first) {
      layout_.notes.push_back(
          absl::StrFormat("skipped column %d, which labels the rows", first + 1));
    }
    layout_.columns.resize(layout_.width - first);
    std::iota(layout_.columns.begin(), layout_.columns.end(), first);
    return absl::OkStatus();
  }

  // Sets where the rows start, and what they are like. The sample has left out lines that have only
  // separators or that start like comments, and some of those may be rows.
  absl::Status PlaceBody() {
    const bool reads_first_column = std::ranges::count(layout_.columns, 0) > 0;
    layout_.has_index = has_header_ && layout_.names[0].empty() && !IsEmptyColumn(0);
    if (has_header_ || (start_ == 0 && layout_.margin == 0))
      layout_.body = rows_[start_].after_last;
    // Above numbers, a line such as "#t,400,500" is a header that was made a comment.
    if (!has_header_ && !is_text_[0]) layout_.body.SkipToRecord();
    layout_.body.Expect({.is_text = is_text_, .reads_first_column = reads_first_column});
    Record first;
    if (has_header_ || !Records(layout_.body).Next(first) || !first.marked) return absl::OkStatus();
    return CommentOrRow(first);
  }

  const ReadOptions& options_;
  const std::vector<SampledRow> rows_;
  TableLayout layout_;
  std::vector<bool> is_text_;  // By column.
  std::size_t start_ = 0;      // The first of the rows that is not above the numbers.
  bool has_header_ = false;
  // A line that is either a title, or a header that lacks a cell for the rows' names.
  const Record* doubtful_header_ = nullptr;
};

}  // namespace

absl::Status CommentOrRow(const Record& record) {
  return InvalidArgument(
      "line %d, column 1: %s could be a comment or a row; pass --comments '%c' or --comments none",
      record.line, Quoted(record.text), record.fields[0][0]);
}

absl::StatusOr<TableLayout> FindLayout(const Records& records, const ReadOptions& options) {
  return LayoutFinder(records, options).Find();
}

}  // namespace tensoryard::formats
