#include "formats/table_layout.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "engine/core/status.h"
#include "formats/cells.h"
#include "formats/column_choice.h"
#include "formats/dialect.h"
#include "formats/table_sample.h"

namespace tensoryard::formats {
namespace {

// Whether the cells are whole numbers that go up by one.
template <typename Cells>
bool CountsUp(const Cells& cells, std::int64_t& first) {
  std::int64_t next = 0;
  if (cells.empty() || !absl::SimpleAtoi(cells[0], &first) || first < 0 || first > 1'000'000)
    return false;
  return std::ranges::all_of(
      cells, [&](std::string_view cell) { return cell == absl::StrCat(first + next++); });
}

class LayoutFinder {
 public:
  LayoutFinder(const Records& records, const ReadOptions& options)
      : options_(options), rows_(SampleRows(records)), layout_{.body = records} {}

  absl::StatusOr<TableLayout> Find() {
    MeasureColumns();
    if (layout_.width == 0) {
      return InvalidArgument("there are no numbers %s",
                             rows_.size() < kSampledRecords
                                 ? "in it"
                                 : "in its first rows; if they come later, pass --skip-lines");
    }
    TY_RETURN_IF_ERROR(FindStart());
    if (start_ == rows_.size()) return InvalidArgument("there are no numbers below its header");
    layout_.body = rows_[start_].before;
    ReadNames();
    TY_RETURN_IF_ERROR(CheckCommasSeparate());
    TY_ASSIGN_OR_RETURN(layout_.columns,
                        ChooseColumns(options_.columns, layout_.names, layout_.width));
    if (options_.columns.empty()) TakeAllButLabels();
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

  absl::Status FindStart() {
    const auto full =
        std::ranges::find_if(rows_, [&](const auto& row) { return IsFullOfNumbers(row); });
    const auto numbered =
        std::ranges::find_if(rows_, [](const auto& row) { return row.has(CellKind::kNumber); });
    const std::size_t end = (full == rows_.end() ? numbered : full) - rows_.begin();
    for (std::size_t i = 0; i < end; ++i) {
      const SampledRow& row = rows_[i];
      if (absl::EndsWith(row.record.text, " *") && row.width() <= 2) {
        return InvalidArgument(
            "line %d: %s scales the numbers below it; save them with writematrix", row.record.line,
            Quoted(row.record.text));
      }
      if (row.is_all_text() ||
          (i == start_ && row.has(CellKind::kText) && row.width() != layout_.width))
        start_ = i + 1;
    }
    const bool names_columns = std::ranges::any_of(options_.columns, [](const std::string& choice) {
      return choice.find_first_not_of("0123456789-") != std::string::npos;
    });
    const bool is_headed =
        start_ > 0 && rows_[start_ - 1].width() >= std::max<std::size_t>(layout_.width - 1, 2);
    if (options_.header == false || is_headed) return absl::OkStatus();
    if (options_.header == true || (names_columns && rows_[start_].has(CellKind::kText))) {
      // Unless it is the line of text that has been skipped already.
      if (start_ == 0 || layout_.width > 1) ++start_;
      return absl::OkStatus();
    }
    return TellHeaderFromNumbers();
  }

  // For a first row that has numbers in it, and may yet be a header.
  absl::Status TellHeaderFromNumbers() {
    if (body().size() < 2) return absl::OkStatus();
    const SampledRow& first = rows_[start_];
    if (first.width() != layout_.width) return absl::OkStatus();
    const bool has_corner =
        first.kind(0) == CellKind::kEmpty && body()[1].kind(0) != CellKind::kEmpty;
    const bool has_labels = has_corner || is_text_[0];
    const std::span<const std::string_view> cells =
        std::span(first.record.fields).first(first.width()).subspan(has_labels ? 1 : 0);
    std::int64_t from = 0;
    const bool counts = CountsUp(cells, from) && (from == 0 || cells.size() > 2);
    if (has_corner && (is_text_[0] || (counts && from == 0) || NumbersItsRows(body().subspan(1)))) {
      ++start_;
      return absl::OkStatus();
    }
    const auto has_decimals = [](const SampledRow& row) {
      return std::ranges::all_of(
          std::span(row.record.fields).first(row.width()).subspan(row.width() > 1 ? 1 : 0),
          [](std::string_view cell) {
            return cell.find_first_of(".,e") != std::string_view::npos;
          });
    };
    const bool stands_out =
        counts && (from >= 1000 || std::ranges::all_of(body().subspan(1), has_decimals));
    if ((has_corner && !options_.gaps) || !IsFullOfNumbers(first) ||
        (stands_out && !NumbersItsRows(body()))) {
      return InvalidArgument(
          "line %d, column %d: %s could be a header or a row of numbers; pass --header or "
          "--no-header",
          first.record.line, FirstOddColumn(first) + 1, Quoted(first.record.text));
    }
    if (counts && from == 0 && cells.size() > 2 &&
        body()[1].cell(0) != absl::StrCat(cells.size())) {
      layout_.notes.push_back(absl::StrFormat(
          "read line %d as numbers; if it is a header, pass --header", first.record.line));
    }
    return absl::OkStatus();
  }

  std::size_t FirstOddColumn(const SampledRow& row) const {
    for (std::size_t c = 0; c < layout_.width; ++c) {
      if (!is_text_[c] && row.kind(c) != CellKind::kNumber) return c;
    }
    return 0;
  }

  static bool NumbersItsRows(std::span<const SampledRow> rows) {
    std::vector<std::string_view> firsts;
    for (const SampledRow& row : rows) firsts.push_back(row.cell(0));
    std::int64_t from = 0;
    return rows.size() > 1 && CountsUp(firsts, from) && from <= 1;
  }

  void ReadNames() {
    const std::size_t width = layout_.width;
    // R's write.table, and pandas when it prints, put nothing above the labels.
    const bool first_is_label =
        is_text_[0] ||
        (rows_[start_].record.starts_with_quote && !rows_[start_].record.text.ends_with('"')) ||
        (width > 2 && layout_.body.separator() == ' ' && NumbersItsRows(body()));
    // Of two headers, the second has the units.
    for (std::size_t above = 1; above <= std::min<std::size_t>(start_, 2); ++above) {
      const SampledRow& row = rows_[start_ - above];
      const bool lacks_corner =
          row.width() + 1 == width && first_is_label && row.record.fields.size() < width;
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

  void TakeAllButLabels() {
    const auto is_unnamed = [&](std::size_t c) {
      return layout_.names[c].empty() || layout_.names[c].starts_with("Unnamed: ");
    };
    std::size_t first = 0;
    while (first + 1 < layout_.width && (!has_header_ || is_unnamed(first)) && body().size() > 1 &&
           std::ranges::all_of(
               body(), [&](const auto& row) { return row.kind(first) == CellKind::kEmpty; })) {
      layout_.margin = ++first;
    }
    for (; first + 1 < layout_.width &&
           (has_header_ ? is_unnamed(first) : is_text_[first] && first == layout_.margin);
         ++first) {
      layout_.notes.push_back(
          absl::StrFormat("skipped column %d, which labels the rows", first + 1));
    }
    layout_.columns.resize(layout_.width - first);
    std::iota(layout_.columns.begin(), layout_.columns.end(), first);
  }

  const ReadOptions& options_;
  const std::vector<SampledRow> rows_;
  TableLayout layout_;
  std::vector<bool> is_text_;  // By column.
  std::size_t start_ = 0;      // The first of the rows that is not above the numbers.
  bool has_header_ = false;
};

}  // namespace

absl::StatusOr<TableLayout> FindLayout(Records records, const ReadOptions& options) {
  return LayoutFinder(records, options).Find();
}

}  // namespace tensoryard::formats
