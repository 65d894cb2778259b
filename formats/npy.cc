#include "formats/npy.h"

#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "engine/core/status.h"

namespace tensoryard::formats {
namespace {

// NumPy's name for a dtype, less the byte order: "f4". Empty where it has none.
std::string TypeCode(DType dtype) {
  if (!NumpyHas(dtype)) return "";
  const std::string_view kind = Name(dtype).substr(0, 1);
  return absl::StrCat(kind, ItemSize(dtype));
}

// What follows a key in the header, which is a Python dict.
std::string_view AfterKey(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  return colon == std::string_view::npos
             ? ""
             : absl::StripLeadingAsciiWhitespace(header.substr(colon + 1));
}

absl::Status ReadDescr(std::string_view text, StreamLayout& layout) {
  if (text.starts_with('[')) return InvalidArgument("it holds records; save one field at a time");
  const std::string_view descr = text.empty() ? text : text.substr(1, text.find(text[0], 1) - 1);
  if (descr.ends_with('O'))
    return InvalidArgument("it holds pickled objects, which are never loaded");
  for (const DType dtype : kAllDTypes) {
    if (descr.size() < 2 || descr.substr(1) != TypeCode(dtype)) continue;
    layout.type.dtype = dtype;
    layout.big_endian = descr[0] == '>';
    return absl::OkStatus();
  }
  return InvalidArgument("its dtype %s is not a number type that tensoryard has", Quoted(descr));
}

absl::StatusOr<StreamLayout> ParseHeader(std::string_view header) {
  const auto malformed = [&] {
    return InvalidArgument("its header is malformed: %s", Quoted(header));
  };
  StreamLayout layout;
  const std::string_view order = AfterKey(header, "fortran_order");
  layout.column_major = order.starts_with("True");
  std::string_view shape = AfterKey(header, "shape");
  if ((!layout.column_major && !order.starts_with("False")) || !absl::ConsumePrefix(&shape, "(")) {
    return malformed();
  }
  for (const std::string_view extent :
       absl::StrSplit(shape.substr(0, shape.find(')')), ',', absl::SkipWhitespace())) {
    // Python 2 wrote "3L".
    if (!absl::SimpleAtoi(absl::StripSuffix(extent, "L"), &layout.type.shape.emplace_back())) {
      return malformed();
    }
  }
  TY_RETURN_IF_ERROR(ReadDescr(AfterKey(header, "descr"), layout));
  return layout;
}

std::string HeaderFor(std::string_view descr, const Shape& shape) {
  std::string dict = absl::StrFormat("{'descr': '%s', 'fortran_order': False, 'shape': %s, }",
                                     descr, FormatShape(shape));
  constexpr std::int64_t kPrefixBytes = 10;
  dict.resize(RoundUp(kPrefixBytes + std::ssize(dict) + 1, 64) - kPrefixBytes, ' ');
  dict.back() = '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(dict.size()),
                                          static_cast<char>(dict.size() >> 8)};
  return absl::StrCat(kNpyMagic, version_and_length, dict);
}

}  // namespace

absl::StatusOr<InputArray> ReadNpy(std::shared_ptr<ByteSource> source) {
  const absl::StatusOr<std::string> start = source->ReadHeader(std::ssize(kNpyMagic) + 2);
  if (!start.ok() || !start->starts_with(kNpyMagic))
    return InvalidArgument("it is not a .npy file");
  const char version = (*start)[kNpyMagic.size()];
  if (version < 1 || version > 3) return InvalidArgument(".npy version %d is unknown", version);
  TY_ASSIGN_OR_RETURN(const std::string length, source->ReadHeader(version == 1 ? 2 : 4));
  std::uint32_t header_bytes = 0;
  std::memcpy(&header_bytes, length.data(), length.size());
  TY_ASSIGN_OR_RETURN(const std::string header, source->ReadHeader(header_bytes));
  TY_ASSIGN_OR_RETURN(const StreamLayout layout, ParseHeader(header));
  return Streamed(std::move(source), layout);
}

bool NumpyHas(DType dtype) { return !IsNarrowFloat(dtype) || dtype == DType::kFloat16; }

std::string NpyHeader(const TensorType& type) {
  return HeaderFor((ItemSize(type.dtype) == 1 ? "|" : "<") + TypeCode(type.dtype), type.shape);
}

std::string NpyTextHeader(std::int64_t bytes) { return HeaderFor(absl::StrCat("|S", bytes), {}); }

std::string TextInNpy(std::string_view file) {
  const std::string_view descr = AfterKey(file, "descr");
  const std::size_t end = file.find('\n', file.find('}'));
  if (end == std::string_view::npos || descr.size() < 3 || (descr[2] != 'S' && descr[2] != 'U'))
    return "";
  // A character of a Unicode string takes four bytes.
  std::string text(file.substr(end + 1));
  std::erase(text, '\0');
  return text;
}

}  // namespace tensoryard::formats
