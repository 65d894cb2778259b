#include "formats/matrix_market.h"

#include <algorithm>
#include <bit>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "engine/core/status.h"
#include "formats/cells.h"
#include "formats/records.h"

namespace tensoryard::formats {
namespace {

struct Banner {
  bool is_coordinate = false;
  bool is_pattern = false;
  DType dtype = DType::kFloat64;
  bool is_general = true;
  // What an entry's parts are multiplied by, to give the entry across the diagonal.
  int real_mirror = 1;
  int imaginary_mirror = 1;
};

absl::StatusOr<Banner> ReadBanner(std::string_view text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  std::vector<std::string> words =
      absl::StrSplit(absl::AsciiStrToLower(line), absl::ByAnyChar(" \t"), absl::SkipEmpty());
  words.resize(5);
  const std::string& field = words[3];
  const std::string& symmetry = words[4];
  const auto among = [](const std::string& word, std::initializer_list<std::string_view> known) {
    return std::ranges::find(known, word) != known.end();
  };
  if (!among(words[0], {"%%matrixmarket", "%matrixmarket"}) || words[1] != "matrix" ||
      !among(words[2], {"array", "coordinate"}) ||
      !among(field, {"real", "double", "integer", "unsigned-integer", "complex", "pattern"}) ||
      !among(symmetry, {"general", "symmetric", "skew-symmetric", "hermitian"}) ||
      (field == "pattern" && words[2] == "array")) {
    return InvalidArgument("line 1: %s is not the banner of a Matrix Market matrix", Quoted(line));
  }
  return Banner{.is_coordinate = words[2] == "coordinate",
                .is_pattern = field == "pattern",
                .dtype = field == "complex"            ? DType::kComplex128
                         : field == "integer"          ? DType::kInt64
                         : field == "unsigned-integer" ? DType::kUint64
                                                       : DType::kFloat64,
                .is_general = symmetry == "general",
                .real_mirror = symmetry == "skew-symmetric" ? -1 : 1,
                .imaginary_mirror = symmetry == "symmetric" ? 1 : -1};
}

class MatrixMarketReader {
 public:
  MatrixMarketReader(std::string_view text, const Banner& banner)
      : records_(text, ' '), banner_(banner) {}

  absl::StatusOr<SparseEntries> Read() {
    TY_ASSIGN_OR_RETURN(const std::int64_t count, ReadSizes());
    for (std::int64_t i = 0; i < count; ++i) {
      if (!records_.Next(record_))
        return InvalidArgument("it ends after %d of its %d entries", i, count);
      TY_RETURN_IF_ERROR(AtLine(ReadEntry()));
    }
    if (records_.Next(record_))
      return AtLine(InvalidArgument("it should have only %d entries", count));
    return SparseEntries{rows_, columns_, has_huge_integer_ ? DType::kUint64 : banner_.dtype,
                         std::move(entries_)};
  }

 private:
  absl::Status AtLine(const absl::Status& status) const {
    return status.ok() ? status : WithContext(absl::StrCat("line ", record_.line), status);
  }

  // Gives the number of entries.
  absl::StatusOr<std::int64_t> ReadSizes() {
    const std::vector<std::string_view>& fields = record_.fields;
    std::int64_t count = 0;
    if (!records_.Next(record_) || fields.size() != (banner_.is_coordinate ? 3 : 2) ||
        !absl::SimpleAtoi(fields[0], &rows_) || !absl::SimpleAtoi(fields[1], &columns_) ||
        (banner_.is_coordinate && (!absl::SimpleAtoi(fields[2], &count) || count < 0))) {
      return AtLine(InvalidArgument("expected the numbers of rows, columns%s",
                                    banner_.is_coordinate ? " and entries" : ""));
    }
    TY_RETURN_IF_ERROR(AtLine(banner_.is_coordinate
                                  ? SparseLayout{rows_, columns_}.Check()
                                  : Validate({banner_.dtype, {rows_, columns_}})));
    if (!banner_.is_general && rows_ != columns_) {
      return AtLine(InvalidArgument("a matrix with symmetry is square, and this is %d by %d", rows_,
                                    columns_));
    }
    row_ = FirstStoredRow(0);
    if (banner_.is_coordinate) return count;
    return banner_.is_general ? rows_ * columns_ : rows_ * (rows_ + banner_.real_mirror) / 2;
  }

  std::int64_t FirstStoredRow(std::int64_t column) const {
    return banner_.is_general ? 0 : column + (banner_.real_mirror < 0 ? 1 : 0);
  }

  absl::Status ReadEntry() {
    std::span<const std::string_view> fields = record_.fields;
    const std::size_t wanted =
        (banner_.is_coordinate ? 2 : 0) + (banner_.is_pattern ? 0 : ComponentCount(banner_.dtype));
    if (fields.size() != wanted)
      return InvalidArgument("expected %d numbers, found %d", wanted, fields.size());
    if (banner_.is_coordinate) {
      if (!absl::SimpleAtoi(fields[0], &row_) || !absl::SimpleAtoi(fields[1], &column_) ||
          row_ < 1 || row_ > rows_ || column_ < 1 || column_ > columns_) {
        return InvalidArgument("row %s and column %s are not within 1 to %d and 1 to %d",
                               Quoted(fields[0]), Quoted(fields[1]), rows_, columns_);
      }
      --row_;
      --column_;
      fields = fields.subspan(2);
    }
    Complex<double> value = {1, 0};
    std::uint64_t integer = 0;
    for (std::size_t part = 0; part < fields.size(); ++part) {
      TY_ASSIGN_OR_RETURN(const Number number, ReadPart(fields[part]));
      if (IsIntegerOrBool(banner_.dtype)) TY_RETURN_IF_ERROR(NoteRange(number, fields[part]));
      (part == 0 ? value.real : value.imag) = number.value.real;
      integer = number.integer;
    }
    Keep(row_, column_, value, integer);
    if (!banner_.is_general && row_ != column_) {
      Keep(column_, row_, {banner_.real_mirror * value.real, banner_.imaginary_mirror * value.imag},
           banner_.real_mirror * integer);
    }
    if (++row_ == rows_) row_ = FirstStoredRow(++column_);
    return absl::OkStatus();
  }

  void Keep(std::int64_t row, std::int64_t column, Complex<double> value, std::uint64_t integer) {
    using Bytes = decltype(SparseEntries::Entry::value);
    entries_.push_back({row, column,
                        IsIntegerOrBool(banner_.dtype)
                            ? std::bit_cast<Bytes>(std::array<std::uint64_t, 2>{integer})
                            : std::bit_cast<Bytes>(value)});
  }

  absl::StatusOr<Number> ReadPart(std::string_view field) const {
    using enum Number::Kind;
    const std::optional<Number> number = ReadCell(field, '.');
    const Number::Kind widest = IsIntegerOrBool(banner_.dtype) ? kHugeInteger : kReal;
    if (number && number->kind != kBool && number->kind <= widest &&
        !absl::StrContains(field, ',') &&
        (banner_.dtype != DType::kUint64 || number->value.real >= 0)) {
      return *number;
    }
    return InvalidArgument("%s is not a %v", Quoted(field), ComponentType(banner_.dtype));
  }

  // Fails once the integers so far, and their mirror images, fit neither int64 nor uint64.
  absl::Status NoteRange(const Number& number, std::string_view field) {
    const bool is_mirrored_negative = banner_.real_mirror < 0 && number.value.real != 0;
    has_negative_integer_ |= number.value.real < 0 || is_mirrored_negative;
    has_huge_integer_ |= number.kind == Number::Kind::kHugeInteger;
    if (!has_negative_integer_ || (!has_huge_integer_ && banner_.dtype == DType::kInt64))
      return absl::OkStatus();
    return InvalidArgument("with %s, it has negative entries and also entries that need uint64",
                           Quoted(field));
  }

  Records records_;
  const Banner banner_;
  Record record_;
  std::int64_t rows_ = 0;
  std::int64_t columns_ = 0;
  // Of the next entry, from 0.
  std::int64_t row_ = 0;
  std::int64_t column_ = 0;
  std::vector<SparseEntries::Entry> entries_;
  bool has_negative_integer_ = false;
  bool has_huge_integer_ = false;
};

const char* FieldOf(DType dtype) {
  if (IsComplex(dtype)) return "complex";
  if (dtype == DType::kUint64) return "unsigned-integer";
  return IsIntegerOrBool(dtype) ? "integer" : "real";
}

// With the end of its line.
void AppendValue(DType dtype, const void* element, std::string& text) {
  const DType part = dtype == DType::kBool ? DType::kUint8 : ComponentType(dtype);
  text += FormatExactly(part, element);
  if (IsComplex(dtype))
    text += ' ' + FormatExactly(part, static_cast<const std::byte*>(element) + ItemSize(part));
  text += '\n';
}

}  // namespace

bool LooksLikeMatrixMarket(std::string_view text) {
  // A banner that is misplaced or misspelt must not pass for a comment above a table.
  for (std::string_view line : absl::StrSplit(text, absl::ByAnyChar("\r\n"), absl::SkipEmpty())) {
    if (!line.starts_with('%')) break;
    line.remove_prefix(std::min(line.find_first_not_of("% \t"), line.size()));
    if (absl::StartsWithIgnoreCase(line, "MatrixMarket")) return true;
  }
  return false;
}

absl::StatusOr<InputGroup> ReadMatrixMarket(std::string_view text) {
  TY_ASSIGN_OR_RETURN(const Banner banner, ReadBanner(text));
  TY_ASSIGN_OR_RETURN(SparseEntries matrix, MatrixMarketReader(text, banner).Read());
  if (banner.is_coordinate) return GroupOfSparse(std::move(matrix));
  return GroupOfOne(AsDense(std::move(matrix)));
}

absl::Status WriteMatrixMarket(const OutputArray& array, OutputFile& file) {
  const auto& [dtype, shape] = array.type;
  TY_RETURN_IF_ERROR(file.Write(absl::StrFormat("%%%%MatrixMarket matrix array %s general\n%d %d\n",
                                                FieldOf(dtype), shape.empty() ? 1 : shape[0],
                                                shape.size() == 2 ? shape[1] : 1)));
  const auto append = [&](const void* element, std::int64_t, std::string& text) {
    AppendValue(array.type.dtype, element, text);
  };
  return SendAsText(array, /*column_major=*/true, append,
                    [&](auto text) { return file.Write(text); });
}

absl::Status WriteMatrixMarket(const SparseEntries& matrix, OutputFile& file) {
  std::string text =
      absl::StrFormat("%%%%MatrixMarket matrix coordinate %s general\n%d %d %d\n",
                      FieldOf(matrix.dtype), matrix.rows, matrix.columns, matrix.entries.size());
  for (const SparseEntries::Entry& entry : matrix.entries) {
    absl::StrAppend(&text, entry.row + 1, " ", entry.column + 1, " ");
    AppendValue(matrix.dtype, entry.value.data(), text);
    if (std::ssize(text) < kMiB) continue;
    TY_RETURN_IF_ERROR(file.Write(text));
    text.clear();
  }
  return file.Write(text);
}

}  // namespace tensoryard::formats
