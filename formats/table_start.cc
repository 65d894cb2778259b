#include "formats/table_start.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "engine/core/status.h"
#include "formats/cells.h"
#include "formats/dialect.h"
#include "formats/first_row.h"

namespace tensoryard::formats {
namespace {

class StartFinder {
 public:
  StartFinder(const Records& records, std::span<const SampledRow> rows, const ReadOptions& options)
      : records_(records), rows_(rows), options_(options) {}

  absl::StatusOr<TableStart> Find() {
    MeasureColumns();
    if (width_ == 0) return NoNumbers();
    TY_RETURN_IF_ERROR(CheckNotScaled());
    TY_RETURN_IF_ERROR(FindStart());
    if (start_ == rows_.size()) return InvalidArgument("there are no numbers below its header");
    return TableStart{.is_text = is_text_, .row = start_};
  }

 private:
  std::span<const SampledRow> body() const { return rows_.subspan(start_); }

  absl::Status NoNumbers() const {
    if (rows_.size() == kSampledRecords) {
      return InvalidArgument(
          "there are no numbers in its first rows; if they come later, pass --skip-lines");
    }
    Records all = records_;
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
      if (count >= most) std::tie(width_, most) = std::pair(width, count);
    }
    std::vector<int> leads(width_);
    for (const SampledRow& row : rows_) {
      if (row.width() != width_ || !row.has(CellKind::kNumber)) continue;
      for (std::size_t c = 0; c < row.width(); ++c)
        leads[c] +=
            (row.kinds[c] == CellKind::kNumber ? 1 : 0) - (row.kinds[c] == CellKind::kText ? 1 : 0);
    }
    for (const int lead : leads) is_text_.push_back(lead < 0);
    // A last column that is mostly gaps is still a column.
    const std::size_t usual = width_;
    for (const SampledRow& typical : rows_) {
      if (typical.width() != usual || !typical.has(CellKind::kNumber)) continue;
      for (const SampledRow& row : rows_) {
        if (row.width() <= typical.record.fields.size()) width_ = std::max(width_, row.width());
      }
      break;
    }
    is_text_.resize(width_);
  }

  bool IsFullOfNumbers(const SampledRow& row) const {
    for (std::size_t c = 0; c < width_; ++c) {
      if (!is_text_[c] && row.kind(c) == CellKind::kText) return false;
    }
    return row.has(CellKind::kNumber) && (row.width() == width_ || !row.has(CellKind::kText));
  }

  // Whether it has a cell for each column, and text only where the other rows have text.
  bool CouldBeRow(const SampledRow& row) const {
    if (row.record.fields.size() < width_ || row.width() > width_) return false;
    for (std::size_t c = 0; c < row.width(); ++c) {
      if (!is_text_[c] && row.kind(c) == CellKind::kText) return false;
    }
    return true;
  }

  // Whether the line above `start_` is wide enough to be the header.
  bool IsHeaded() const {
    return start_ > 0 && rows_[start_ - 1].width() >= std::max<std::size_t>(width_ - 1, 2);
  }

  // Whether the row at `start_` could be a header too, although it is below what looks like one.
  bool MayBeLastHeader() const {
    if (body().size() < 2) return false;
    const SampledRow& above = rows_[start_ - 1];
    // The line above may be a title that has a word for each column of numbers.
    if (above.width() < width_) {
      return records_.separator() == ' ' && !above.record.starts_with_quote && is_text_[0] &&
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
      const bool is_headed_row =
          IsHeaded() && row.record.fields.size() >= width_ && rows_[start_ - 1].width() == width_;
      if (is_headed_row && IsRowOfText(row, rows_[start_ - 1])) break;
      const bool is_title_with_numbers =
          i == start_ && row.has(CellKind::kText) && row.width() != width_ && !is_headed_row;
      if (!row.has(CellKind::kNumber) || is_title_with_numbers) start_ = i + 1;
    }
    const bool names_columns = std::ranges::any_of(options_.columns, [](const std::string& choice) {
      return choice.find_first_not_of("0123456789-") != std::string::npos;
    });
    if (options_.header == false || (IsHeaded() && !MayBeLastHeader())) return absl::OkStatus();
    if (options_.header == true || (names_columns && rows_[start_].has(CellKind::kText))) {
      // Unless it is the line of text that has been skipped already.
      if (start_ == 0 || width_ > 1) ++start_;
      return absl::OkStatus();
    }
    return IsHeaded() ? HeaderOrRow(rows_[start_]) : TellHeaderFromNumbers();
  }

  // For a first row that has numbers in it, and may yet be a header.
  absl::Status TellHeaderFromNumbers() {
    if (body().size() < 2) return absl::OkStatus();
    const SampledRow& first = rows_[start_];
    const bool is_only_label = first.has(CellKind::kText) && !first.has(CellKind::kNumber);
    if (first.width() != width_ && !is_only_label) return absl::OkStatus();
    const bool has_corner =
        first.kind(0) == CellKind::kEmpty && body()[1].kind(0) != CellKind::kEmpty;
    if (has_corner &&
        (is_text_[0] || NumbersItsColumns(first, 1) || NumbersItsRows(body().subspan(1)))) {
      ++start_;
      return absl::OkStatus();
    }
    // Empty columns at the left say nothing about the first row, and nor does an empty corner.
    std::size_t left = has_corner ? 1 : 0;
    while (!has_corner && left + 1 < width_ && IsEmptyColumn(body(), left)) ++left;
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

  std::size_t FirstOddColumn(const SampledRow& row) const {
    for (std::size_t c = 0; c < width_; ++c) {
      if (!is_text_[c] && row.kind(c) != CellKind::kNumber) return c;
    }
    return 0;
  }

  const Records& records_;
  const std::span<const SampledRow> rows_;
  const ReadOptions& options_;
  std::size_t width_ = 0;
  std::vector<bool> is_text_;  // By column.
  std::size_t start_ = 0;      // The first of the rows that is not above the numbers.
};

}  // namespace

absl::StatusOr<TableStart> FindTableStart(const Records& records, std::span<const SampledRow> rows,
                                          const ReadOptions& options) {
  return StartFinder(records, rows, options).Find();
}

}  // namespace tensoryard::formats
