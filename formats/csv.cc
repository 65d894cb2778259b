#include "formats/csv.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "engine/core/status.h"
#include "formats/numbers.h"

namespace tensoryard::formats {
namespace {

DType TableDType(std::span<const Number> numbers) {
  const DType common = CommonDType(numbers);
  const auto fits_double = [](const Number& number) {
    return std::abs(number.value.real) < 0x1p53;
  };
  return common == DType::kInt64 && std::ranges::all_of(numbers, fits_double) ? DType::kFloat64
                                                                              : common;
}

absl::Status BadField(std::string_view field, std::int64_t line, std::int64_t column) {
  const bool has_other_separator = field.find_first_of("; \t|") != std::string_view::npos;
  return InvalidArgument("line %d, column %d: %s%s", line, column,
                         field.empty() ? "a number is missing; write nan for a gap"
                                       : Quoted(field) + " is not a number",
                         has_other_separator ? "; columns must be separated by commas"
                         : line == 1 && !field.empty()
                             ? "; if this is a header, start the line with '# '"
                             : "");
}

}  // namespace

absl::StatusOr<HostArray> ParseCsv(std::string_view text) {
  absl::ConsumePrefix(&text, "\xef\xbb\xbf");
  std::vector<Number> numbers;
  std::int64_t columns = 0;
  std::int64_t line_number = 0;
  const std::string lines = absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}});
  for (std::string_view line : absl::StrSplit(lines, '\n')) {
    ++line_number;
    line = absl::StripAsciiWhitespace(line);
    // Without the space, it may be a spreadsheet's #N/A in the first column of a real row.
    if (line.empty() || line == "#" || line.starts_with("# ")) continue;
    std::int64_t column = 0;
    for (std::string_view field : absl::StrSplit(line, ',')) {
      ++column;
      field = absl::StripAsciiWhitespace(field);
      if (field.size() > 1 && field.starts_with('"') && field.ends_with('"')) {
        field = field.substr(1, field.size() - 2);
      }
      const std::optional<Number> number = ParseNumber(field);
      if (!number) return BadField(field, line_number, column);
      numbers.push_back(*number);
    }
    if (columns != 0 && column != columns) {
      return InvalidArgument("line %d has %d columns, and the lines before it have %d", line_number,
                             column, columns);
    }
    columns = column;
  }
  if (numbers.empty()) return InvalidArgument("there are no numbers in it");
  const std::int64_t rows = std::ssize(numbers) / columns;
  return ToArray(numbers, {.dtype = TableDType(numbers),
                           .shape = columns == 1 ? Shape{rows} : Shape{rows, columns}});
}

absl::Status WriteCsv(const HostArray& array, OutputFile& file) {
  const TensorType& type = array.type;
  const std::int64_t columns = type.rank() == 2 ? type.shape[1] : 1;
  std::string text;
  for (std::int64_t i = 0; i < type.element_count(); ++i) {
    text += FormatElement(type.dtype, array.data.get(), i);
    text += (i + 1) % columns == 0 ? '\n' : ',';
    if (std::ssize(text) >= kMiB) TY_RETURN_IF_ERROR(file.Write(std::exchange(text, {})));
  }
  return file.Write(text);
}

}  // namespace tensoryard::formats
