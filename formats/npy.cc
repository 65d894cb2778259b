#include "formats/npy.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "engine/backend/walk.h"
#include "engine/core/status.h"
#include "formats/files.h"

namespace tensoryard::formats {
namespace {

struct NpyLayout {
  TensorType type;
  bool big_endian = false;
  bool fortran_order = false;
};

// NumPy's name for a dtype, less the byte order: "f4". Empty where it has none.
std::string TypeCode(DType dtype) {
  if (IsNarrowFloat(dtype) && dtype != DType::kFloat16) return "";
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

absl::Status ReadDescr(std::string_view text, NpyLayout& layout) {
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

absl::StatusOr<NpyLayout> ParseHeader(std::string_view header) {
  const auto malformed = [&] {
    return InvalidArgument("its header is malformed: %s", Quoted(header));
  };
  NpyLayout layout;
  const std::string_view order = AfterKey(header, "fortran_order");
  layout.fortran_order = order.starts_with("True");
  std::string_view shape = AfterKey(header, "shape");
  if ((!layout.fortran_order && !order.starts_with("False")) || !absl::ConsumePrefix(&shape, "(")) {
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
  TY_RETURN_IF_ERROR(Validate(layout.type));
  return layout;
}

// A little-endian, row-major, aligned copy.
absl::StatusOr<HostArray> Rearranged(const NpyLayout& layout, const std::byte* from) {
  TY_ASSIGN_OR_RETURN(HostArray array, HostArray::Allocate(layout.type));
  if (array.bytes().empty()) return array;
  Shape shape = layout.type.shape;
  if (layout.fortran_order) std::ranges::reverse(shape);
  Strides strides = RowMajorStrides(shape);
  if (layout.fortran_order) std::ranges::reverse(strides);

  const Walk<1> walk = MakeWalk(layout.type.shape, strides);
  const std::int64_t width = ItemSize(layout.type.dtype);
  std::byte* to = array.data.get();
  walk.ForEachRun(0, walk.count(), [&](Walk<1>::Offsets at, std::int64_t run) {
    for (std::int64_t i = 0; i < run; ++i, to += width) {
      std::memcpy(to, from + ((at.of[0] + (i * walk.inner().stride[0])) * width), width);
    }
  });
  const std::int64_t part = ItemSize(ComponentType(layout.type.dtype));
  for (std::byte* at = array.data.get(); layout.big_endian && at != to; at += part) {
    std::reverse(at, at + part);
  }
  return array;
}

}  // namespace

absl::StatusOr<HostArray> ParseNpy(const HostArray& file) {
  std::string_view rest = AsText(file.bytes());
  if (!absl::ConsumePrefix(&rest, kNpyMagic) || rest.size() < 6) {
    return InvalidArgument("it is not a .npy file");
  }
  if (rest[0] < 1 || rest[0] > 3) return InvalidArgument(".npy version %d is unknown", rest[0]);
  const std::size_t length_bytes = rest[0] == 1 ? 2 : 4;
  std::uint32_t header_bytes = 0;
  std::memcpy(&header_bytes, &rest[2], length_bytes);
  rest.remove_prefix(2 + length_bytes);
  if (header_bytes > rest.size()) return InvalidArgument("it ends inside its header");
  TY_ASSIGN_OR_RETURN(const NpyLayout layout, ParseHeader(rest.substr(0, header_bytes)));
  rest.remove_prefix(header_bytes);
  if (std::ssize(rest) != layout.type.byte_size()) {
    return InvalidArgument("%v takes %d bytes, and it has %d", layout.type, layout.type.byte_size(),
                           rest.size());
  }
  std::byte* elements = file.bytes().last(rest.size()).data();
  const bool aligned = reinterpret_cast<std::intptr_t>(elements) % ItemSize(layout.type.dtype) == 0;
  if (layout.big_endian || layout.fortran_order || !aligned) return Rearranged(layout, elements);
  return HostArray{.type = layout.type, .data = {file.data, elements}};
}

absl::StatusOr<std::string> NpyHeader(const TensorType& type) {
  const std::string code = TypeCode(type.dtype);
  if (code.empty()) {
    return InvalidArgument("NumPy's formats cannot hold %v; use .csv, or convert to float32",
                           type.dtype);
  }
  std::string dict =
      absl::StrFormat("{'descr': '%s%s', 'fortran_order': False, 'shape': %s, }",
                      ItemSize(type.dtype) == 1 ? "|" : "<", code, FormatShape(type.shape));
  constexpr std::int64_t kPrefixBytes = 10;
  dict.resize(RoundUp(kPrefixBytes + std::ssize(dict) + 1, 64) - kPrefixBytes, ' ');
  dict.back() = '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(dict.size()),
                                          static_cast<char>(dict.size() >> 8)};
  return absl::StrCat(kNpyMagic, version_and_length, dict);
}

}  // namespace tensoryard::formats
