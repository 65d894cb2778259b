#include "formats/table_layout.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_replace.h"
#include "engine/core/status.h"
#include "formats/cells.h"
#include "formats/column_choice.h"
#include "formats/first_row.h"
#include "formats/table_sample.h"
#include "formats/table_start.h"

namespace tensoryard::formats {
namespace {

class LayoutFinder {
 public:
  LayoutFinder(const Records& records, const ReadOptions& options)
      : options_(options), rows_(SampleRows(records)), layout_{.body = records} {}

  absl::StatusOr<TableLayout> Find() {
    TY_ASSIGN_OR_RETURN(TableStart start, FindTableStart(layout_.body, rows_, options_));
    is_text_ = std::move(start.is_text);
    start_ = start.row;
    layout_.width = is_text_.size();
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
           IsEmptyColumn(body(), first)) {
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
    layout_.has_index = has_header_ && layout_.names[0].empty() && !IsEmptyColumn(body(), 0);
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
