#include "formats/first_row.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "formats/cells.h"

namespace tensoryard::formats {
namespace {

bool IsWholeNumber(std::string_view cell) {
  return !cell.empty() && std::ranges::all_of(cell, absl::ascii_isdigit);
}

// The cells of one row that lie in columns of numbers.
class RowOfValues {
 public:
  RowOfValues(const SampledRow& row, const std::vector<bool>& is_text, std::size_t first_column) {
    for (std::size_t column = first_column; column < is_text.size(); ++column) {
      if (is_text[column]) continue;
      const std::string_view cell = row.cell(column);
      std::optional<Number> number = ReadCell(cell, '.');
      if (!number) number = ReadCell(cell, ',');
      values_.push_back(number ? number->value.real : NAN);
      wholes_ += number && number->kind == Number::Kind::kInteger ? 1 : 0;
      fractions_ += number && number->kind == Number::Kind::kReal ? 1 : 0;
    }
  }

  const std::vector<double>& values() const { return values_; }
  // How many are written with decimals or an exponent.
  std::size_t fractions() const { return fractions_; }
  bool is_whole() const { return wholes_ == values_.size(); }

  bool is_sorted() const {
    const auto always = [&](auto holds) {
      return std::ranges::adjacent_find(values_, std::not_fn(holds)) == values_.end();
    };
    return values_.size() > 1 && (always(std::less()) || always(std::greater()));
  }

  bool has_even_steps() const {
    if (values_.size() < 3 || !is_sorted()) return false;
    const double step = values_[1] - values_[0];
    const auto is_uneven = [&](double a, double b) { return std::abs((b - a) / step - 1) > 1e-6; };
    return std::ranges::adjacent_find(values_, is_uneven) == values_.end();
  }

  bool counts_up() const {
    return is_whole() && !values_.empty() && values_[0] >= 0 &&
           std::ranges::adjacent_find(values_, [](double a, double b) { return b != a + 1; }) ==
               values_.end();
  }

  bool has_only_years() const {
    return is_whole() &&
           std::ranges::all_of(values_, [](double v) { return v >= 1800 && v <= 2100; });
  }

  // Whether each value is over ten times the other row's.
  bool Dwarfs(const RowOfValues& other) const {
    return std::ranges::equal(values_, other.values_, [](double ours, double theirs) {
      return std::isnan(theirs) || std::abs(ours) > 10 * std::abs(theirs);
    });
  }

 private:
  std::vector<double> values_;
  std::size_t wholes_ = 0;
  std::size_t fractions_ = 0;
};

// The first row's values beside those of the rows below it.
struct Contrast {
  Contrast(std::span<const SampledRow> rows, const std::vector<bool>& is_text,
           std::size_t first_column)
      : first(rows[0], is_text, first_column) {
    for (const SampledRow& row : rows.subspan(1)) below.emplace_back(row, is_text, first_column);
  }

  // The share of the cells below that have decimals or an exponent.
  double fraction_share() const {
    std::size_t fractions = 0;
    for (const RowOfValues& row : below) fractions += row.fractions();
    const std::size_t cells = std::max<std::size_t>(first.values().size() * below.size(), 1);
    return static_cast<double>(fractions) / static_cast<double>(cells);
  }

  bool dwarfs() const {
    return std::ranges::all_of(below, [&](const RowOfValues& row) { return first.Dwarfs(row); });
  }

  RowOfValues first;
  std::vector<RowOfValues> below;
};

// Whether the first row's label reads as the name of the labels below it.
bool LabelNamesItsColumn(std::span<const SampledRow> rows, std::size_t column) {
  constexpr auto kUsualNames = std::to_array<std::string_view>(
      {"class", "country", "date", "gene", "id", "index", "key", "label", "name", "row", "sample",
       "subject", "time", "wavelength", "year"});
  const std::string_view corner = rows[0].cell(column);
  const auto has_digit = [&](const SampledRow& row) {
    return std::ranges::any_of(row.cell(column), absl::ascii_isdigit);
  };
  return std::ranges::count(kUsualNames, absl::AsciiStrToLower(corner)) > 0 ||
         (!has_digit(rows[0]) && std::ranges::all_of(rows.subspan(1), has_digit));
}

}  // namespace

bool NumbersItsColumns(const SampledRow& row, std::size_t first_column) {
  for (std::size_t column = first_column; column < row.width(); ++column) {
    if (row.cell(column) != absl::StrCat(column - first_column)) return false;
  }
  return first_column < row.width();
}

bool NumbersItsRows(std::span<const SampledRow> rows) {
  std::int64_t next = !rows.empty() && rows[0].cell(0) == "1" ? 1 : 0;
  return rows.size() > 1 && std::ranges::all_of(rows, [&](const SampledRow& row) {
           return row.cell(0) == absl::StrCat(next++);
         });
}

bool StandsOutAsHeader(std::span<const SampledRow> rows, const std::vector<bool>& is_text,
                       std::size_t first_column) {
  const std::size_t labels = std::ranges::find(is_text, true) - is_text.begin();
  const bool has_labels = labels < is_text.size();
  if (has_labels && LabelNamesItsColumn(rows, labels)) return true;

  const Contrast all(rows, is_text, first_column);
  const RowOfValues& first = all.first;
  if (first.is_sorted() && first.has_only_years() &&
      std::ranges::none_of(all.below, &RowOfValues::has_only_years)) {
    return true;
  }
  const bool is_whole_above_fractions = first.is_whole() && all.fraction_share() > 0.5;
  const int signs =
      (has_labels ? 1 : 0) + (is_whole_above_fractions ? 1 : 0) + (all.dwarfs() ? 1 : 0);
  if (first.is_sorted() && first.is_whole() && signs >= 2) return true;
  // In a matrix such as 1 2 3 / 4 5 6, even steps are no sign of a header.
  if (first.has_even_steps() && !all.below[0].has_even_steps()) {
    if (signs >= 1) return true;
    if (first.counts_up() && (first.values()[0] == 0 || first.values()[0] >= 1000)) return true;
  }

  // The first column of numbers may be an axis too, and then says little.
  const std::size_t width = first.values().size();
  const Contrast rest(rows, is_text, first_column + (width > 1 && !has_labels ? 1 : 0));
  if (rest.first.is_sorted() && rest.first.is_whole() && rest.fraction_share() > 0.5 &&
      rest.dwarfs())
    return true;
  // pandas names columns 0, 1, 2, and people name them 1, 2, 3.
  return first.counts_up() && (first.values()[0] == 0 || width > 2) && rest.fraction_share() == 1 &&
         !NumbersItsRows(rows);
}

RowNames FirstColumnNamesRows(std::span<const SampledRow> rows, char separator) {
  std::set<std::string_view> names;
  for (const SampledRow& row : rows) names.insert(row.cell(0));
  if (names.size() < rows.size()) return RowNames::kNo;
  const bool has_several_names_above = rows[0].width() > 2;
  if (!std::ranges::all_of(names, IsWholeNumber))
    return has_several_names_above && separator != ' ' ? RowNames::kPerhaps : RowNames::kNo;
  const auto is_padded = [](std::string_view name) { return name.size() > 1 && name[0] == '0'; };
  if (std::ranges::any_of(names, is_padded) || (has_several_names_above && NumbersItsRows(rows)))
    return RowNames::kYes;
  return RowNames::kPerhaps;
}

}  // namespace tensoryard::formats
