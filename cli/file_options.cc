#include "cli/file_options.h"

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "engine/core/byte_units.h"
#include "engine/core/status.h"
#include "formats/array_files.h"
#include "formats/numbers.h"

namespace tensoryard::cli {
namespace {

// `read(text)` gives the value, or an error that CLI11 takes by exception.
template <typename Target, typename Read>
CLI::Option* AddParsed(CLI::App& command, const std::string& flag, Target& target, Read read,
                       const std::string& help) {
  const auto store = [flag, &target, read](const std::string& text) {
    auto value = read(text);
    if (!value.ok()) throw CLI::ValidationError(flag, std::string(value.status().message()));
    target = *std::move(value);
  };
  return command.add_option_function<std::string>(flag, store, help);
}

absl::StatusOr<char> ReadSeparator(const std::string& text) {
  if (text == "tab" || text == "\\t") return '\t';
  if (text == "space") return ' ';
  if (text.size() == 1 &&
      std::string_view("\"\r\n.+-0123456789").find(text[0]) == std::string_view::npos)
    return text[0];
  return InvalidArgument("%s is not tab, space, or one character that no number has", Quoted(text));
}

absl::StatusOr<char> ReadDecimalMark(const std::string& text) {
  if (text == "." || text == ",") return text[0];
  return InvalidArgument("%s is not . or ,", Quoted(text));
}

absl::StatusOr<std::string> ReadCommentMarkers(const std::string& text) {
  if (text == "none") return "";
  const auto is_marker = [](char c) {
    return absl::ascii_ispunct(c) && !absl::StrContains("\".+-", c);
  };
  if (std::ranges::all_of(text, is_marker)) return text;
  return InvalidArgument("%s is not none, or punctuation that no number has", Quoted(text));
}

absl::StatusOr<std::string> ReadFormat(const std::string& text) {
  const std::vector<std::string> known = formats::Extensions();
  if (std::ranges::count(known, formats::SplitCompression(text).inner) > 0) return text;
  return InvalidArgument("%s is not one of %s, with or without .gz or .zst", Quoted(text),
                         absl::StrJoin(known, ", "));
}

absl::StatusOr<double> ReadFiller(const std::string& text) {
  const std::optional<formats::Number> number = formats::ParseNumber(text);
  if (!number || number->kind == formats::Number::Kind::kComplex)
    return InvalidArgument("%s is not a real number, or nan", Quoted(text));
  return number->value.real;
}

absl::StatusOr<std::vector<std::string>> ReadColumns(const std::string& text) {
  std::vector<std::string> columns;
  for (const std::string_view each : absl::StrSplit(text, ','))
    columns.emplace_back(absl::StripAsciiWhitespace(each));
  return columns;
}

Shape ReadShape(const std::string& text) {
  Shape shape;
  for (const std::string_view extent :
       absl::StrSplit(text, absl::ByAnyChar("[](),x "), absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(extent, &shape.emplace_back()))
      throw CLI::ValidationError("--shape", Quoted(text) + " is not a shape such as 100,20");
  }
  return shape;
}

void AddRawOptions(CLI::App& command, Invocation& invocation) {
  if (command.get_option_no_throw("--dtype") == nullptr) {
    AddParsed(command, "--dtype", invocation.operand_dtype, ParseDType,
              "Convert the operands to this")
        ->type_name("DTYPE");
  }
  const auto add_shapes = [&invocation](const std::vector<std::string>& texts) {
    std::ranges::transform(texts, std::back_inserter(invocation.shapes), ReadShape);
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--shape", add_shapes, "Of raw binary, as in 100,20 or -1,20; repeat for several files")
      ->type_name("SHAPE")
      ->allow_extra_args(false);
  AddParsed(command, "--raw-dtype", invocation.reading.dtype, ParseDType,
            "Of raw binary, if it is not --dtype")
      ->type_name("DTYPE");
}

}  // namespace

void AddReadingOptions(CLI::App& command, Invocation& invocation) {
  formats::ReadOptions& options = invocation.reading;
  command.option_defaults()->group("READING FILES");
  AddParsed(command, "--columns", options.columns, ReadColumns,
            "Names, numbers from 1, and ranges, as in x,y,5-")
      ->type_name("LIST");
  AddParsed(command, "--gaps", options.gaps, ReadFiller, "Read empty cells as this number, or nan")
      ->type_name("NUMBER");
  AddParsed(command, "--separator", options.separator, ReadSeparator, "A character, tab or space")
      ->type_name("CHAR");
  AddParsed(command, "--decimal", options.decimal, ReadDecimalMark, ". or ,")->type_name("CHAR");
  command.add_option("--skip-lines", options.skip_lines, "Ignore this many lines at the top")
      ->type_name("N")
      ->check(CLI::NonNegativeNumber.description(""));
  command.add_option("--skip-footer", options.skip_footer, "Ignore this many lines at the end")
      ->type_name("N")
      ->check(CLI::NonNegativeNumber.description(""));
  command.add_flag_callback(
      "--header", [&options] { options.header = true; }, "The first row with numbers is a header");
  command.add_flag_callback(
             "--no-header", [&options] { options.header = false; }, "It is data")
      ->excludes("--header");
  AddParsed(command, "--comments", options.comments, ReadCommentMarkers,
            "The characters that always start a comment, or none")
      ->type_name("CHARS");
  command.add_flag("--skip-empty-rows", options.skips_empty_rows,
                   "Leave out rows that have only separators");
  AddParsed(command, "--max-expanded", options.max_expanded, ParseBytes,
            "The most that a .gz or .zst may expand to, as in 20GiB")
      ->type_name("SIZE");
  command.add_flag("--sparse", invocation.sparse,
                   "Keep only the matrix's entries, and never make it dense");
  AddRawOptions(command, invocation);
  command.option_defaults()->group("OPTIONS");
}

void AddWritingOptions(CLI::App& command, Invocation& invocation) {
  auto* output = command
                     .add_option("-o,--output", invocation.output,
                                 "A file, - for standard output, or @NAME on the server")
                     ->type_name("TARGET");
  AddParsed(command, "--format", invocation.format, ReadFormat,
            "An extension such as csv or csv.gz, if the target has none; for -, npy by default")
      ->type_name("FORMAT")
      ->needs(output);
  command.add_flag("--deflate", invocation.deflate, "Compress a .npz")->needs(output);
}

}  // namespace tensoryard::cli
